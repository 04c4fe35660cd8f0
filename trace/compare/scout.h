// Reads ahead of a path, far faster than the path could go: it cuts no legs and makes no moves, and
// follows only plain calls, returns and tail calls. At anything else it is stuck.
#pragma once

#include "trace/compare/path.h"

#define TD_SCOUT_DEPTH 256

struct td_scout_frame {
	uint64_t start; // the index at which its function took it over
	uint64_t call;	// the index of its latest call
	uint64_t resume;
	uint32_t function;
};

// It must not move, and must not outlive the place of its path.
struct td_scout {
	struct td_diff_parts *parts;
	struct td_cursor cursor;
	const uint32_t *next,
		*end; // blocks that were taken from the cursor, with no mark among them
	const struct td_diff_step *steps; // has a place for each of those
	uint64_t limit;			  // no block ends past this index
	bool is_stuck;

	const struct td_diff_step *step; // of the block at which it stands
	uint64_t index;			 // likewise
	unsigned depth;			 // calls above the path's top frame
	unsigned lowest;		 // the least depth since its user set this
	struct td_scout_frame frames[TD_SCOUT_DEPTH];
};

// Stands at the block of the path's latest move. Call td_scout_deinit() even after a failure.
TD_MUST_USE struct td_error *td_scout_init(struct td_scout *scout, const struct td_path *path);
void td_scout_deinit(struct td_scout *scout);

// Makes sure that there is a next block, and that its step is known; or gets stuck.
TD_MUST_USE struct td_error *td_scout_prepare(struct td_scout *scout);

// Whether td_stack_step() would at most push, pop or replace one frame. If so, this does the same.
static inline __attribute__((always_inline)) bool td_scout_follow(struct td_scout *scout,
								  const struct td_diff_step *from,
								  const struct td_diff_step *to,
								  uint64_t index)
{
	struct td_scout_frame *top = &scout->frames[scout->depth];
	if (from->exit == TD_EXIT_RETURN) {
		if (!scout->depth || top[-1].resume != to->address ||
		    top[-1].function != to->function)
			return false;
		scout->depth--;
		scout->lowest = TD_MIN(scout->lowest, scout->depth);
		return true;
	}
	if (td_exit_is_call(from->exit)) {
		if (scout->depth + 1 == TD_SCOUT_DEPTH || to->has_role ||
		    (!to->is_entry && to->function == from->function))
			return false;
		top->call = index - 1;
		top->resume = from->end;
		top[1].start = index;
		top[1].function = to->function;
		scout->depth++;
		return true;
	}
	if (!from->is_simple)
		return from->exit == TD_EXIT_FAR_CALL && to->address == from->end &&
		       to->function == from->function;
	if (to->function == from->function)
		return true;
	if (!to->is_entry || to->has_role ||
	    (from->exit == TD_EXIT_CONDITIONAL && to->address == from->end))
		return false;
	top->start = index;
	top->function = to->function;
	return true;
}

// Goes to the next block, or gets stuck.
TD_MUST_USE static inline __attribute__((always_inline)) struct td_error *td_scout_step(
	struct td_scout *scout)
{
	if (TD_UNLIKELY(scout->next == scout->end || !scout->steps[*scout->next].count)) {
		TD_TRY(td_scout_prepare(scout));
		if (scout->is_stuck)
			return NULL;
	}
	const struct td_diff_step *from = scout->step, *to = &scout->steps[*scout->next++];
	scout->step = to;
	scout->index += from->count;
	if (TD_UNLIKELY(!td_scout_follow(scout, from, to, scout->index)))
		scout->is_stuck = true;
	return NULL;
}

static inline uint32_t td_scout_block(const struct td_scout *scout)
{
	return (uint32_t)(scout->step - scout->steps);
}
