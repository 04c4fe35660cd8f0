#include "trace/compare/follow.h"

#include "trace/compare/align.h"
#include "trace/compare/hops/hops.h"
#include "trace/compare/leg_lines.h"

// Each of these reads ahead in both paths.
#define MAX_ALIGNMENTS 4
#define MAX_LOOKS_AHEAD 128

struct follower {
	struct td_comparison *comparison;
	struct td_path *here, *there;
	struct td_legs legs;
	struct td_spot origins[2]; // the instructions that the legs came from
	struct td_map divergence_by_branch;
	struct td_hops hops;
	unsigned alignments, looks_ahead;
};

static void follower_deinit(struct follower *follower)
{
	td_legs_reset(&follower->legs);
	td_hops_deinit(&follower->hops);
	td_map_free(&follower->divergence_by_branch);
}

static struct td_spot latest_spot(const struct td_path *path)
{
	return path->calls.count ? td_vec_last(&path->calls)->latest : path->move.to;
}

// Both paths are at the same place.
static struct td_error *begin_legs(struct follower *follower)
{
	td_legs_reset(&follower->legs);
	struct td_path *paths[] = { follower->here, follower->there };
	for (size_t i = 0; i < TD_COUNT(paths); i++) {
		follower->origins[i] = latest_spot(paths[i]);
		paths[i]->leg.count = 0;
		if (paths[i]->move.kind < TD_MOVE_GAP)
			TD_TRY(td_path_next(paths[i]));
	}
	return NULL;
}

// Passes over the call that was just entered. The leg goes on after it.
static struct td_error *skip_call(struct td_path *path)
{
	TD_TRY(td_path_leave(path, path->calls.count));
	return path->move.kind < TD_MOVE_GAP ? td_path_next(path) : NULL;
}

// Leaves the call that the leg is in.
static struct td_error *leave_leg(struct td_path *path)
{
	size_t depth = path->move.depth;
	if (path->move.kind >= TD_MOVE_RETURN && path->move.kind != TD_MOVE_FULL)
		return NULL;
	while (depth > 1 && path->calls.items[depth - 1].is_inlined)
		depth--;
	return td_path_leave(path, depth ?: 1);
}

static struct td_error *note(struct follower *follower, struct td_parting parting)
{
	struct td_comparison *comparison = follower->comparison;
	uint32_t number = td_map_get(&follower->divergence_by_branch, parting.branch);
	if (number != TD_NONE) {
		comparison->divergences.items[number].count++;
		return NULL;
	}
	if (comparison->divergences.count == comparison->limit) {
		comparison->stop = TD_DIFF_LIMIT;
		comparison->stop_here =
			(struct td_spot){ parting.here.thread, parting.here.index + 1 };
		comparison->stop_there =
			(struct td_spot){ parting.there.thread, parting.there.index + 1 };
		return NULL;
	}
	enum td_doubt doubt = parting.is_direct ? TD_DOUBT_NONE : TD_DOUBT_OPTIMISER;
	TD_TRY(td_map_put(&follower->divergence_by_branch, parting.branch,
			  (uint32_t)comparison->divergences.count));
	return td_vec_push(
		&comparison->divergences,
		(struct td_divergence){ parting.here, parting.there, 1,
					comparison->is_certain ? doubt : TD_DOUBT_ROUND });
}

static struct td_error *diverge(struct follower *follower, struct td_parting parting)
{
	td_hops_forget(&follower->hops);
	TD_TRY(note(follower, parting));
	if (follower->comparison->stop)
		return NULL;
	TD_TRY(leave_leg(follower->here));
	TD_TRY(leave_leg(follower->there));
	return begin_legs(follower);
}

static bool agree(const struct td_move *a, const struct td_move *b)
{
	if (td_move_enters(a))
		return td_move_enters(b) && a->key == b->key;
	return a->kind == TD_MOVE_RETURN && b->kind == TD_MOVE_RETURN;
}

static const struct td_diff_part *call_site(const struct td_path *path)
{
	bool has_one = path->move.kind == TD_MOVE_CALL && path->leg.count;
	return has_one ? td_path_part(path, path->leg.count - 1) : NULL;
}

// An edited line's call is not that of a line which was not edited, even of the same function.
static bool legs_end_alike(const struct td_path *here, const struct td_path *there)
{
	const struct td_diff_part *ours = call_site(here), *theirs = call_site(there);
	return agree(&here->move, &there->move) &&
	       (!ours || !theirs || ours->is_edited == theirs->is_edited ||
		ours->line == theirs->line);
}

// Whether no compared branch chose the call, but a signal, a library or an edit.
static bool is_unpaired(const struct td_path *path, const struct td_path *other)
{
	const struct td_move *move = &path->move;
	if (move->kind == TD_MOVE_CALL)
		return call_site(path) && call_site(path)->is_edited;
	if (move->kind != TD_MOVE_CALLBACK)
		return move->kind == TD_MOVE_HANDLER;
	return other->move.kind == TD_MOVE_CALL || other->move.kind == TD_MOVE_RETURN;
}

static struct td_error *pass_over(struct follower *follower, struct td_path *path)
{
	follower->comparison->unpaired_calls++;
	return skip_call(path);
}

static bool is_new_callback(const struct td_path *path, const struct td_path *other)
{
	return !td_keys_have(&other->parts->code->own_keys, path->move.key);
}

// One may be extra, as a new test is. Else their entries stand for the library's branch.
static struct td_error *part_at_callbacks(struct follower *follower)
{
	struct td_path *here = follower->here, *there = follower->there;
	if (is_new_callback(here, there) != is_new_callback(there, here))
		return pass_over(follower, is_new_callback(here, there) ? here : there);
	size_t ours = 0, theirs = 0;
	if (follower->looks_ahead++ < MAX_LOOKS_AHEAD) {
		TD_TRY(td_path_look_ahead(here, there->move.key, &ours));
		TD_TRY(td_path_look_ahead(there, here->move.key, &theirs));
	}
	if (ours || theirs)
		return pass_over(follower, ours && (!theirs || ours <= theirs) ? here : there);
	TD_TRY(note(follower, (struct td_parting){ true, here->move.to, there->move.to,
						   here->move.key, true }));
	if (follower->comparison->stop)
		return NULL;
	TD_TRY(skip_call(here));
	return skip_call(there);
}

static bool is_at_gap(const struct td_path *path)
{
	return path->move.kind == TD_MOVE_GAP ||
	       (path->move.kind == TD_MOVE_END && path->stack.pause == TD_PAUSE_GAP);
}

static void stop(struct follower *follower, enum td_diff_stop reason)
{
	follower->comparison->stop = reason;
	follower->comparison->stop_here = follower->here->move.to;
	follower->comparison->stop_there = follower->there->move.to;
}

// Whether both have just entered their code at the same place. Each then has a first leg.
static struct td_error *line_up(struct follower *follower, bool *ret)
{
	const struct td_path *here = follower->here, *there = follower->there;
	*ret = td_move_enters(&here->move) && agree(&here->move, &there->move);
	if (!*ret)
		return NULL;
	TD_TRY(begin_legs(follower));
	if (!here->leg.count || !there->leg.count)
		return NULL;
	const struct td_diff_part *ours = td_path_part(here, 0), *theirs = td_path_part(there, 0);
	*ret = ours->site == theirs->site || (ours->line && ours->line == theirs->line);
	return NULL;
}

// `reason` is why the comparison stops if the paths have nothing more in common.
static struct td_error *realign(struct follower *follower, enum td_diff_stop reason)
{
	struct td_comparison *comparison = follower->comparison;
	stop(follower, reason);
	bool is_aligned = false;
	if (follower->alignments++ < MAX_ALIGNMENTS)
		TD_TRY(td_paths_align(follower->here, follower->there, &is_aligned));
	if (!is_aligned)
		return NULL;
	comparison->stop = TD_DIFF_GOES_ON;
	comparison->is_certain = false;
	return begin_legs(follower);
}

static struct td_error *cross_gaps(struct follower *follower)
{
	follower->comparison->is_certain = false;
	TD_TRY(td_path_next(follower->here));
	TD_TRY(td_path_next(follower->there));
	if (follower->here->move.kind >= TD_MOVE_GAP || follower->there->move.kind >= TD_MOVE_GAP)
		return begin_legs(follower);
	bool is_lined_up;
	TD_TRY(line_up(follower, &is_lined_up));
	return is_lined_up ? NULL : realign(follower, TD_DIFF_UNALIGNED);
}

// For paths of which one at least cannot go on.
static struct td_error *meet_end(struct follower *follower)
{
	const struct td_path *here = follower->here, *there = follower->there;
	bool has_ended = here->move.kind == TD_MOVE_END || there->move.kind == TD_MOVE_END;
	if (here->is_cut_short || there->is_cut_short)
		stop(follower, TD_DIFF_TOO_LONG);
	else if (!has_ended)
		return here->move.kind == there->move.kind ? cross_gaps(follower) :
							     realign(follower, TD_DIFF_GAP);
	else if (is_at_gap(here) || is_at_gap(there))
		stop(follower, TD_DIFF_GAP);
	else if (here->move.kind == there->move.kind)
		stop(follower, TD_DIFF_BOTH_ENDED);
	else
		stop(follower,
		     here->move.kind == TD_MOVE_END ? TD_DIFF_ENDED_HERE : TD_DIFF_ENDED_THERE);
	return NULL;
}

static struct td_error *make_room(struct follower *follower)
{
	td_legs_make_room(&follower->legs, follower->here, follower->there);
	if (follower->here->move.kind == TD_MOVE_FULL)
		TD_TRY(td_path_next(follower->here));
	return follower->there->move.kind == TD_MOVE_FULL ? td_path_next(follower->there) : NULL;
}

// Gets past a call that only one path makes, if there is a reason for it other than a divergence.
static struct td_error *reconcile(struct follower *follower, bool *ret)
{
	struct td_path *paths[] = { follower->here, follower->there };
	*ret = true;
	for (size_t i = 0; i < TD_COUNT(paths); i++) {
		bool is_inlined;
		TD_TRY(td_legs_find_inlined(&follower->legs, paths[!i], &paths[i]->move,
					    &is_inlined));
		if (is_inlined) {
			td_vec_last(&paths[i]->calls)->is_inlined = true;
			return td_path_next(paths[i]);
		}
	}
	for (size_t i = 0; i < TD_COUNT(paths); i++) {
		if (is_unpaired(paths[i], paths[!i]))
			return pass_over(follower, paths[i]);
	}
	*ret = paths[0]->move.kind == TD_MOVE_CALLBACK && paths[1]->move.kind == TD_MOVE_CALLBACK;
	return *ret ? part_at_callbacks(follower) : NULL;
}

// The legs end in different moves, though their lines show no reason.
static struct td_error *part_at_moves(struct follower *follower)
{
	struct td_path *here = follower->here, *there = follower->there;
	// Without a choice in the legs, a call before them came back in two ways.
	struct td_parting parting = { true, follower->origins[0], follower->origins[1],
				      td_key_mix(here->move.key, there->move.key),
				      .is_direct = !here->parts->code->outline.count };
	TD_TRY(td_legs_find_last_choice(here, there, &parting));
	if (!parting.is_direct && call_site(here) && td_leg_ends_in_lost_line(here, there))
		return pass_over(follower, here);
	if (!parting.is_direct && call_site(there) && td_leg_ends_in_lost_line(there, here))
		return pass_over(follower, there);
	return diverge(follower, parting);
}

static struct td_error *advance(struct follower *follower)
{
	struct td_path *here = follower->here, *there = follower->there;
	struct td_parting parting = td_legs_compare_choices(&follower->legs, here, there);
	bool agrees = legs_end_alike(here, there), is_reconciled = false;
	if (!agrees && (here->move.kind != TD_MOVE_FULL || there->move.kind != TD_MOVE_FULL))
		td_hops_forget(&follower->hops);
	if (!parting.is_found && !agrees)
		TD_TRY(reconcile(follower, &is_reconciled));
	if (is_reconciled)
		return NULL;
	if (!parting.is_found && !follower->legs.is_partial)
		TD_TRY(td_legs_compare_lines(here, there, &parting));
	if (parting.is_found)
		return diverge(follower, parting);
	if (agrees && !follower->comparison->walks_all)
		TD_TRY(td_hops_take(&follower->hops, here, there, &follower->comparison->hopped));
	if (TD_LIKELY(agrees))
		return begin_legs(follower);
	if (here->move.kind == TD_MOVE_FULL || there->move.kind == TD_MOVE_FULL)
		return make_room(follower);
	if (here->move.kind >= TD_MOVE_GAP || there->move.kind >= TD_MOVE_GAP)
		return meet_end(follower);
	return part_at_moves(follower);
}

static struct td_error *start(struct follower *follower)
{
	struct td_comparison *comparison = follower->comparison;
	const struct td_path *here = follower->here, *there = follower->there;
	comparison->is_certain =
		comparison->start == TD_START_SAME || (here->has_start && there->has_start);
	if (!here->has_moved || !there->has_moved) {
		stop(follower, TD_DIFF_NO_CODE);
		return NULL;
	}
	if (comparison->is_certain)
		return NULL;
	if (comparison->start == TD_START_FIND) {
		TD_TRY(realign(follower, TD_DIFF_UNALIGNED));
		if (!comparison->stop)
			return NULL;
		// Short paths have too little to align by, but may begin at one place.
		TD_TRY(td_path_start(follower->here, &comparison->here));
		TD_TRY(td_path_start(follower->there, &comparison->there));
	}
	stop(follower, TD_DIFF_UNALIGNED);
	bool is_lined_up;
	TD_TRY(line_up(follower, &is_lined_up));
	if (is_lined_up)
		comparison->stop = TD_DIFF_GOES_ON;
	return NULL;
}

struct td_error *td_paths_follow(struct td_path *here, struct td_path *there,
				 struct td_diff_spans *spans, struct td_comparison *comparison)
{
	TD_CLEANUP(follower_deinit)
	struct follower follower = { comparison, here, there,
				     .origins = { here->move.to, there->move.to },
				     .hops = { spans } };
	TD_TRY(start(&follower));
	while (comparison->stop == TD_DIFF_GOES_ON)
		TD_TRY(advance(&follower));
	comparison->passed = here->detours.instructions;
	comparison->instructions = TD_MAX(here->reader.instructions, there->reader.instructions);
	return NULL;
}
