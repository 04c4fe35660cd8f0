#include "trace/index/timeline.h"

#include <string.h>

#include "base/text.h"

// A query replays the stack from a checkpoint, so neither of these may lie far between two.
#define CHECKPOINT_INSTRUCTIONS (128 << 10)
#define CHECKPOINT_PIECES 16

static struct td_error *store_frame(struct td_stack *stack, const struct td_closed_frame *call)
{
	struct td_timeline *timeline = stack->context;
	td_stack_rows_add_call(&timeline->backlog, stack, call);
	return NULL;
}

// Does nothing for a known thread.
static struct td_error *add_thread(struct td_timeline *timeline, uint64_t pid, uint64_t tid,
				   const char *name)
{
	if (td_map_get(&timeline->thread_by_tid, tid) != TD_NONE)
		return NULL;
	TD_TRY(td_map_put(&timeline->thread_by_tid, tid, (uint32_t)timeline->threads.count));
	TD_TRY(td_vec_push(&timeline->threads, (struct td_timeline_thread){ pid, tid }));
	td_vec_last(&timeline->threads)->stack = (struct td_stack){
		.blocks = &timeline->source->blocks,
		.thread = (uint32_t)timeline->threads.count - 1,
		.profile = &timeline->profile,
		// With libipt go the plain ways, as a yardstick for the fast ones.
		.shortcuts = timeline->source->forces_libipt ? NULL : &timeline->shortcuts,
		.report_length = TD_LONG_CALL,
		.report = store_frame,
		.context = timeline,
	};
	if (name)
		TD_TRY_ALLOC(td_vec_last(&timeline->threads)->name, strdup(name));
	return NULL;
}

static struct td_error *add_kernel_threads(struct td_timeline *timeline)
{
	td_vec_each (cpu, &timeline->source->bundle->cpus) {
		TD_AUTO_FREE char *name = NULL;
		TD_TRY_ALLOC(name, td_format("kernel_cpu_%u", cpu->id));
		TD_TRY(add_thread(timeline, TD_KERNEL_PID, cpu->id, name));
	}
	return NULL;
}

static struct td_error *add_scheduled_threads(struct td_timeline *timeline,
					      const struct td_schedule *schedule)
{
	const struct td_source *source = timeline->source;
	td_vec_each (turn, &schedule->turns) {
		uint32_t process = td_source_process(source, turn);
		if (process != TD_NONE)
			TD_TRY(add_thread(timeline, source->bundle->processes.items[process].pid,
					  turn->tid, NULL));
	}
	return NULL;
}

struct td_error *td_timeline_init(struct td_timeline *timeline, struct td_source *source,
				  struct td_index_db *db)
{
	*timeline = (struct td_timeline){ .source = source,
					  .db = db,
					  .counts = { db, &source->blocks },
					  .shortcuts = { &timeline->profile, &source->blocks,
							 &timeline->nests } };
	TD_TRY(td_nests_init(&timeline->nests));
	if (source->bundle->mode == TD_KERNEL)
		return add_kernel_threads(timeline);
	td_vec_each (process, &source->bundle->processes) {
		td_vec_each (thread, &process->threads)
			TD_TRY(add_thread(timeline, process->pid, thread->tid, thread->name));
	}
	td_vec_each (track, &source->tracks)
		TD_TRY(add_scheduled_threads(timeline, &track->schedule));
	return NULL;
}

void td_timeline_deinit(struct td_timeline *timeline)
{
	td_vec_each (thread, &timeline->threads) {
		free(thread->name);
		td_stack_deinit(&thread->stack);
	}
	td_block_counts_deinit(&timeline->counts);
	td_backlog_deinit(&timeline->backlog);
	td_shortcuts_deinit(&timeline->shortcuts);
	td_nests_deinit(&timeline->nests);
	td_profile_deinit(&timeline->profile);
	td_vec_free(&timeline->threads);
	td_map_free(&timeline->thread_by_tid);
}

static struct td_error *advance_stack(struct td_timeline *timeline,
				      struct td_timeline_thread *thread,
				      const struct td_chunk *chunk,
				      const struct td_cutting *cutting)
{
	struct td_stack *stack = &thread->stack;
	uint64_t index = thread->instructions;
	if (cutting->piece.count && index &&
	    (index - stack->report_before >= CHECKPOINT_INSTRUCTIONS ||
	     thread->pieces - thread->pieces_at_checkpoint >= CHECKPOINT_PIECES)) {
		td_stack_rows_add_checkpoint(&timeline->backlog, stack, index);
		stack->report_before = index;
		thread->pieces_at_checkpoint = thread->pieces;
	}
	size_t transfer = cutting->transfer_from;
	for (size_t i = cutting->leg_from; i < cutting->leg_to; i++) {
		const struct td_leg *leg = &chunk->legs.items[i];
		if (leg->run.transfer_count)
			TD_TRY(td_stack_run(stack, index, &chunk->transfers.items[transfer],
					    leg->run.transfer_count, leg->run.last_block));
		td_stack_pause(stack, leg->pause, leg->pause_address);
		transfer += leg->run.transfer_count;
		index += leg->run.instructions;
	}
	return NULL;
}

struct td_error *td_timeline_add(struct td_timeline *timeline, const struct td_chunk *chunk,
				 const struct td_cutting *cutting)
{
	uint32_t id = td_map_get(&timeline->thread_by_tid, cutting->tid);
	struct td_timeline_thread *thread = &timeline->threads.items[id];
	const struct td_piece *piece = &cutting->piece;
	thread->tsc = TD_MAX(thread->tsc, piece->tsc);
	td_backlog_add(&timeline->backlog, "INSERT INTO pieces", id, thread->instructions,
		       thread->pieces, piece->count, piece->errors, thread->tsc, piece->continues,
		       piece->track, piece->psb, piece->block_from, piece->block_to,
		       piece->mark_from, piece->mark_to, chunk->zone);
	TD_TRY(advance_stack(timeline, thread, chunk, cutting));
	thread->pieces++;
	thread->instructions += piece->count;
	thread->errors += piece->errors;
	return NULL;
}

static size_t main_thread(const struct td_timeline *timeline)
{
	const struct td_bundle *bundle = timeline->source->bundle;
	uint32_t id = TD_NONE;
	if (bundle->recording.has_failing_tid)
		id = td_map_get(&timeline->thread_by_tid, bundle->recording.failing_tid);
	if (id == TD_NONE && bundle->processes.count)
		id = td_map_get(&timeline->thread_by_tid, bundle->processes.items[0].pid);
	return id == TD_NONE ? 0 : id;
}

struct td_error *td_timeline_finish(struct td_timeline *timeline, struct td_index_summary *summary)
{
	summary->main_thread = main_thread(timeline);
	TD_TRY(td_vec_resize(&summary->threads, timeline->threads.count));
	for (size_t id = 0; id < timeline->threads.count; id++) {
		struct td_timeline_thread *thread = &timeline->threads.items[id];
		TD_TRY(td_stack_finish(&thread->stack, thread->instructions));
		TD_TRY(td_backlog_write(&timeline->backlog, timeline->db));
		struct td_index_row row = td_index_prepare(
			timeline->db, "INSERT INTO threads VALUES (?, ?, ?, ?, ?, ?)", id,
			thread->pid, thread->tid, thread->instructions, thread->errors);
		td_index_bind_text(&row, thread->name);
		td_index_finish(&row);
		summary->threads.items[id] =
			(struct td_thread_summary){ .pid = thread->pid,
						    .tid = thread->tid,
						    .name = TD_TAKE(thread->name),
						    .instructions = thread->instructions,
						    .errors = thread->errors };
		summary->instructions += thread->instructions;
		summary->errors += thread->errors;
	}
	TD_TRY(td_block_counts_write(&timeline->counts));
	td_shortcuts_settle(&timeline->shortcuts);
	TD_TRY(td_profile_write(&timeline->profile, &timeline->source->blocks, timeline->db));
	return td_index_check(timeline->db);
}
