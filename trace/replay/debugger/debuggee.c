#include "trace/replay/debugger/debuggee.h"

#include <inttypes.h>

#include "trace/replay/cursor.h"
#include "trace/replay/instruction.h"
#include "trace/replay/time.h"

// How far before a system call its number may be loaded.
#define SYSCALL_SETUP_BYTES 32U
#define SYS_EXIT 60

uint32_t td_thread_space(const struct td_replay_thread *thread)
{
	const struct td_source *source = &thread->trace->source;
	return TD_MIN(td_map_get(&source->process_by_pid, thread->pid),
		      (uint32_t)source->code.spaces.count - 1);
}

static struct td_error *find_program(struct td_debuggee *debuggee,
				     const struct td_replay_thread *thread, uint64_t index)
{
	const struct td_bundle *bundle = &debuggee->trace->bundle;
	debuggee->space = td_thread_space(thread);
	debuggee->until_tsc = UINT64_MAX;
	if (debuggee->space >= bundle->processes.count)
		return NULL;
	uint64_t tsc = 0;
	td_vec_each (exec, &bundle->processes.items[debuggee->space].exec_tscs) {
		if (!tsc)
			TD_TRY(td_time_of(thread, index, &tsc));
		if (*exec <= tsc)
			debuggee->from_tsc = *exec;
		else
			debuggee->until_tsc = TD_MIN(debuggee->until_tsc, *exec);
	}
	return NULL;
}

static struct td_error *add_strand(struct td_debuggee *debuggee,
				   const struct td_replay_thread *thread)
{
	struct td_program_thread strand = { *thread, 0, thread->instructions };
	if (debuggee->from_tsc)
		TD_TRY(td_time_find_tsc(thread, debuggee->from_tsc, &strand.start));
	if (debuggee->until_tsc != UINT64_MAX)
		TD_TRY(td_time_find_tsc(thread, debuggee->until_tsc, &strand.end));
	struct td_piece piece;
	if (strand.start >= strand.end || !td_piece_at(thread, strand.end - 1, &piece))
		return NULL;
	debuggee->is_timed &= piece.tsc > 0;
	return td_vec_push(&debuggee->strands, strand);
}

static const struct td_program_thread *choose_last(const struct td_debuggee *debuggee)
{
	const struct td_program_thread *chosen = debuggee->strands.items;
	td_vec_each (strand, &debuggee->strands) {
		if (strand->thread.id == debuggee->trace->main_thread)
			return strand;
		if (strand->thread.tid == strand->thread.pid)
			chosen = strand;
	}
	return chosen;
}

static struct td_error *not_in_program(struct td_thread_point point)
{
	return td_error_new(TD_BAD_ARGUMENT,
			    "thread %" PRIu64 " has no instruction %" PRIu64 " in this program",
			    point.tid, point.index);
}

struct td_error *td_debuggee_open(struct td_debuggee *debuggee, struct td_trace *trace,
				  const struct td_thread_points *moment)
{
	*debuggee = (struct td_debuggee){ trace, .is_timed = true, .moment = moment };
	struct td_thread_point now = moment->items[0];
	struct td_replay_thread leader;
	TD_TRY(td_trace_thread(trace, now.tid, &leader));
	if (now.index >= leader.instructions)
		return not_in_program(now);
	TD_TRY(find_program(debuggee, &leader, now.index));
	TD_AUTO_VEC struct td_replay_threads threads = { 0 };
	TD_TRY(td_trace_threads(trace, &threads));
	td_vec_each (thread, &threads)
		if (thread->pid == leader.pid)
			TD_TRY(add_strand(debuggee, thread));
	td_vec_each (point, moment) {
		const struct td_program_thread *strand = NULL;
		TD_TRY(td_debuggee_find(debuggee, point->tid, &strand));
		if (point->index < strand->start || point->index >= strand->end)
			return not_in_program(*point);
	}
	TD_TRY(td_debuggee_find(debuggee, now.tid, &debuggee->leader));
	debuggee->last = choose_last(debuggee);
	debuggee->is_timed |= debuggee->strands.count == 1;
	return td_debuggee_time(debuggee, debuggee->leader, now.index, &debuggee->tsc);
}

void td_debuggee_deinit(struct td_debuggee *debuggee)
{
	td_vec_free(&debuggee->strands);
}

struct td_error *td_debuggee_find(const struct td_debuggee *debuggee, uint64_t tid,
				  const struct td_program_thread **ret)
{
	td_vec_each (strand, &debuggee->strands) {
		if (strand->thread.tid == tid) {
			*ret = strand;
			return NULL;
		}
	}
	return td_error_new(TD_BAD_ARGUMENT, "thread %" PRIu64 " did not run in this program", tid);
}

struct td_error *td_debuggee_time(const struct td_debuggee *debuggee,
				  const struct td_program_thread *strand, uint64_t index,
				  uint64_t *ret_tsc)
{
	*ret_tsc = UINT64_MAX;
	if (debuggee->strands.count == 1 || !debuggee->is_timed ||
	    (strand == debuggee->last && index == strand->end - 1))
		return NULL;
	return td_time_of(&strand->thread, index, ret_tsc);
}

struct td_error *td_debuggee_meet(const struct td_debuggee *debuggee,
				  const struct td_program_thread *strand,
				  const struct td_program_thread *other, uint64_t tsc,
				  uint64_t *ret_index)
{
	uint64_t index = UINT64_MAX;
	if (tsc != UINT64_MAX)
		TD_TRY(td_time_find_tsc(&strand->thread, tsc + (strand < other), &index));
	*ret_index = TD_MIN(TD_MAX(index, strand->start), strand->end - (strand == debuggee->last));
	return NULL;
}

struct td_error *td_debuggee_standing(const struct td_debuggee *debuggee,
				      const struct td_program_thread *strand,
				      struct td_standing *ret)
{
	*ret = (struct td_standing){ 0 };
	td_vec_each (point, debuggee->moment)
		if (point->tid == strand->thread.tid)
			*ret = (struct td_standing){ point->index, true };
	if (ret->is_named)
		return NULL;
	return td_debuggee_meet(debuggee, strand, debuggee->leader, debuggee->tsc, &ret->index);
}

// A trace has no registers, so this looks for `mov $SYS_exit, REGISTER` before the last system
// call. Any other thread that ends in one was blocked there.
static struct td_error *has_exited(const struct td_program_thread *strand, bool *ret)
{
	struct td_trace *trace = strand->thread.trace;
	uint32_t number = TD_NO_BLOCK;
	uint64_t address = 0;
	TD_TRY(td_thread_address(&strand->thread, strand->end - 1, &number, &address));
	const struct td_block *block = td_trace_block(trace, number);
	const struct td_region *region = td_trace_region(trace, block);
	uint64_t end = address - region->start;
	*ret = false;
	for (uint64_t at = end - TD_MIN(end, SYSCALL_SETUP_BYTES);
	     block->exit == TD_EXIT_FAR_CALL && at + 5 <= end; at++)
		*ret |= (region->bytes[at] & 0xf8) == 0xb8 &&
			!memcmp(&region->bytes[at + 1], (const uint8_t[]){ SYS_EXIT, 0, 0, 0 }, 4);
	return NULL;
}

struct td_error *td_debuggee_is_alive(const struct td_debuggee *debuggee,
				      const struct td_program_thread *strand,
				      struct td_standing standing, bool *ret)
{
	bool is_gone = false;
	if (!standing.is_named && debuggee->is_timed && standing.index == strand->end)
		TD_TRY(has_exited(strand, &is_gone));
	*ret = standing.is_named || (standing.index > strand->start && !is_gone);
	return NULL;
}

bool td_debuggee_has_ended(const struct td_debuggee *debuggee)
{
	bool has_ended = debuggee->leader == debuggee->last;
	td_vec_each (strand, &debuggee->strands) {
		uint64_t index = strand->end - 1;
		td_vec_each (point, debuggee->moment)
			index = point->tid == strand->thread.tid ? point->index : index;
		has_ended &= index == strand->end - 1;
	}
	return has_ended;
}
