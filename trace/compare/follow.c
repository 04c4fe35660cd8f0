#include "trace/compare/follow.h"

static bool agree(const struct td_path *here, const struct td_path *there)
{
	return here->move.kind == there->move.kind && here->move.key == there->move.key;
}

// Whether the move is a call that no compared branch chose, and the other path has no such call.
static bool is_unpaired(const struct td_move *move, const struct td_move *other)
{
	if (move->kind == TD_MOVE_HANDLER)
		return true;
	return move->kind == TD_MOVE_CALLBACK && other->kind != TD_MOVE_CALLBACK &&
	       other->kind != TD_MOVE_HANDLER && other->kind < TD_MOVE_GAP;
}

static struct td_error *skip_call(struct td_path *path)
{
	size_t depth = path->calls.count;
	TD_TRY(td_path_next(path));
	return td_path_leave(path, depth);
}

static struct td_error *diverge(struct td_comparison *comparison, struct td_path *here,
				struct td_path *there)
{
	// Code that is left out chose between two callbacks, so their entries stand for its branch.
	bool are_callbacks = here->move.kind == TD_MOVE_CALLBACK;
	TD_TRY(td_vec_push(
		&comparison->divergences,
		(struct td_divergence){ are_callbacks ? here->move.to : here->move.from,
					are_callbacks ? there->move.to : there->move.from,
					comparison->is_certain }));
	size_t depth = here->move.depth;
	TD_TRY(are_callbacks ? skip_call(here) : td_path_leave(here, depth));
	return are_callbacks ? skip_call(there) : td_path_leave(there, depth);
}

static bool is_at_gap(const struct td_path *path)
{
	return path->move.kind == TD_MOVE_GAP ||
	       (path->move.kind == TD_MOVE_END && path->stack.pause == TD_PAUSE_GAP);
}

// For paths of which one at least cannot go on.
static enum td_diff_stop why_stopped(const struct td_path *here, const struct td_path *there)
{
	if (here->is_cut_short || there->is_cut_short)
		return TD_DIFF_TOO_LONG;
	if (is_at_gap(here) || is_at_gap(there))
		return TD_DIFF_GAP;
	if (here->move.kind == there->move.kind)
		return TD_DIFF_BOTH_ENDED;
	return here->move.kind == TD_MOVE_END ? TD_DIFF_ENDED_HERE : TD_DIFF_ENDED_THERE;
}

// After a gap or an unknown start, the paths must be at the same place in the same function.
static struct td_error *line_up(struct td_comparison *comparison, struct td_path *here,
				struct td_path *there)
{
	comparison->is_certain = false;
	for (bool has_stepped = false; !has_stepped;) {
		if (here->move.kind >= TD_MOVE_GAP || there->move.kind >= TD_MOVE_GAP)
			return NULL;
		if (!agree(here, there)) {
			comparison->stop = TD_DIFF_UNALIGNED;
			return NULL;
		}
		has_stepped = here->move.kind == TD_MOVE_STEP;
		TD_TRY(td_path_next(here));
		TD_TRY(td_path_next(there));
	}
	return NULL;
}

static struct td_error *advance(struct td_comparison *comparison, struct td_path *here,
				struct td_path *there)
{
	const struct td_move *a = &here->move, *b = &there->move;
	if (TD_LIKELY(agree(here, there) && a->kind != TD_MOVE_END)) {
		bool is_gap = a->kind == TD_MOVE_GAP;
		TD_TRY(td_path_next(here));
		TD_TRY(td_path_next(there));
		return is_gap ? line_up(comparison, here, there) : NULL;
	}
	if (is_unpaired(a, b) || is_unpaired(b, a)) {
		comparison->unpaired_calls++;
		return skip_call(is_unpaired(a, b) ? here : there);
	}
	if (a->kind >= TD_MOVE_GAP || b->kind >= TD_MOVE_GAP)
		comparison->stop = why_stopped(here, there);
	else if (comparison->divergences.count == comparison->limit)
		comparison->stop = TD_DIFF_LIMIT;
	else
		return diverge(comparison, here, there);
	return NULL;
}

struct td_error *td_paths_follow(struct td_path *here, struct td_path *there,
				 struct td_comparison *comparison)
{
	comparison->is_certain = here->stack.is_complete && there->stack.is_complete;
	if (!here->has_moved || !there->has_moved)
		comparison->stop = TD_DIFF_NO_CODE;
	else if (!comparison->is_certain)
		TD_TRY(line_up(comparison, here, there));
	while (comparison->stop == TD_DIFF_GOES_ON)
		TD_TRY(advance(comparison, here, there));
	comparison->stop_index = here->move.to;
	comparison->against_stop_index = there->move.to;
	return NULL;
}
