#include "trace/compare/suspects/tape.h"

#include "trace/index/stack/stack.h"
#include "trace/replay/cursor.h"

// Only own calls are followed, and by their functions. So the tree holds across a switch of stacks,
// and a tail call lies within its caller, as it does in a build that does not make one.
struct open_call {
	uint32_t item, function;
	uint32_t latest_site;
	bool has_jumped; // it is over when the function that it jumped to is
};

struct recorder {
	struct td_tape *tape;
	const struct td_sited_run *run;
	bool marks_branches;
	TD_VEC(struct open_call) calls;
	const struct td_block *previous; // if it was of the innermost open call
};

// How far down a function is looked for, when control arrives in the middle of it.
#define MAX_UNWOUND_CALLS 4096

static struct td_error *append(struct td_tape *tape, uint64_t index, uint32_t site)
{
	uint32_t next = (uint32_t)tape->items.count + 1;
	return td_vec_push(&tape->items, (struct td_tape_item){ index, site, next });
}

static void close_calls(struct recorder *recorder, size_t depth)
{
	struct td_tape *tape = recorder->tape;
	while (recorder->calls.count > depth)
		tape->items.items[recorder->calls.items[--recorder->calls.count].item].next =
			(uint32_t)tape->items.count;
}

static void leave_call(struct recorder *recorder)
{
	size_t depth = recorder->calls.count - 1;
	while (depth && recorder->calls.items[depth - 1].has_jumped)
		depth--;
	close_calls(recorder, depth);
}

static bool resume_call(struct recorder *recorder, uint32_t function)
{
	size_t count = recorder->calls.count;
	for (size_t depth = count; depth && count - depth < MAX_UNWOUND_CALLS; depth--) {
		if (recorder->calls.items[depth - 1].function == function) {
			close_calls(recorder, depth);
			td_vec_last(&recorder->calls)->has_jumped = false;
			return true;
		}
	}
	return false;
}

static struct td_error *visit_sites(struct recorder *recorder, const struct td_sited_block *known,
				    uint64_t index)
{
	struct open_call *call = td_vec_last(&recorder->calls);
	for (uint32_t i = 0; i < known->count; i++) {
		const struct td_block_site *part =
			&recorder->run->block_sites.items[known->first + i];
		if (part->site != call->latest_site)
			TD_TRY(append(recorder->tape, index + part->position, part->site));
		call->latest_site = part->site;
	}
	return NULL;
}

static struct td_error *take_block(struct recorder *recorder, const struct td_block *block,
				   const struct td_sited_block *known, uint64_t index)
{
	const struct td_block *previous = TD_TAKE(recorder->previous);
	bool is_called = previous && td_exit_is_call(previous->exit);
	bool goes_on = previous && previous->function == block->function &&
		       !(is_called && block->is_entry);
	bool has_jumped = previous && !goes_on && !is_called && previous->exit < TD_EXIT_FAR_CALL;
	// In one build, this shows a branch whose two ways begin in the same line.
	if (recorder->marks_branches && goes_on && previous->exit == TD_EXIT_CONDITIONAL &&
	    block->address != td_block_end(previous))
		TD_TRY(append(recorder->tape, index, TD_NONE));
	if (!goes_on && !known->is_own) {
		if (previous && known->call != TD_NONE)
			TD_TRY(append(recorder->tape, index, known->call));
		if (has_jumped)
			leave_call(recorder);
		// A foreign function with own code inlined in it comes back here from its calls.
		if (!recorder->calls.count || block->is_entry ||
		    td_vec_last(&recorder->calls)->function != block->function)
			return NULL;
	} else if (!goes_on && (block->is_entry || !resume_call(recorder, block->function))) {
		if (has_jumped)
			td_vec_last(&recorder->calls)->has_jumped = true;
		struct open_call call = { (uint32_t)recorder->tape->items.count, block->function,
					  TD_NONE };
		TD_TRY(append(recorder->tape, index, known->call));
		TD_TRY(td_vec_push(&recorder->calls, call));
	}
	TD_TRY(visit_sites(recorder, known, index));
	if (block->exit == TD_EXIT_RETURN)
		leave_call(recorder);
	else
		recorder->previous = block;
	return NULL;
}

static struct td_error *walk(struct recorder *recorder, struct td_own_sites *sites,
			     enum td_run_role role, uint64_t start, uint64_t end)
{
	struct td_tape *tape = recorder->tape;
	const struct td_sited_run *run = recorder->run;
	start = TD_MAX(start, tape->passage.start);
	end = TD_MIN(end, tape->passage.end);
	if (start >= end)
		return NULL;
	TD_AUTO_CURSOR struct td_cursor cursor = { .thread = &tape->passage.thread,
						   .skips_empty_pieces = true };
	TD_TRY(td_cursor_seek(&cursor, start));
	recorder->previous = NULL;
	for (;;) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_next(&cursor, &item));
		if (td_cursor_item_is_end(&item) || item.index >= end)
			return NULL;
		if (tape->items.count >= TD_MAX_TAPE_ITEMS) {
			tape->passage.end = item.index;
			return NULL;
		}
		if (item.mark) {
			if (td_pause_of(item.mark) == TD_PAUSE_GAP)
				recorder->previous = NULL;
			continue;
		}
		if (item.block >= run->blocks.count || !run->blocks.items[item.block].is_known)
			TD_TRY(td_own_sites_learn(sites, role, item.block));
		TD_TRY(take_block(recorder, td_trace_block(run->trace, item.block),
				  &run->blocks.items[item.block], item.index));
	}
}

static struct td_error *walk_test(struct recorder *recorder, struct td_own_sites *sites,
				  enum td_run_role role)
{
	const struct td_passage *passage = &recorder->tape->passage;
	uint64_t done = 0;
	td_vec_each (range, &passage->test->ranges) {
		if (range->thread.id != passage->thread.id || range->start < done)
			continue;
		TD_TRY(walk(recorder, sites, role, range->start, range->end));
		done = range->end;
	}
	return NULL;
}

struct td_error *td_tape_record(struct td_tape *tape, struct td_own_sites *sites,
				enum td_run_role role, const struct td_passage *passage)
{
	struct recorder recorder = { .tape = tape,
				     .run = &sites->runs[role],
				     .marks_branches = sites->is_same_build };
	tape->items.count = 0;
	tape->passage = *passage;
	struct td_error *err = passage->test ? walk_test(&recorder, sites, role) :
					       walk(&recorder, sites, role, 0, UINT64_MAX);
	close_calls(&recorder, 0);
	td_vec_free(&recorder.calls);
	return err;
}

void td_tape_deinit(struct td_tape *tape)
{
	td_vec_free(&tape->items);
}

uint32_t td_tape_position(const struct td_tape *tape, uint64_t index)
{
	size_t low = 0, high = tape->items.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (tape->items.items[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	return (uint32_t)low;
}
