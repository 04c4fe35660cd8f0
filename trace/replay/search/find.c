#include "trace/replay/search/find.h"

// A call's work, in instructions decoded. A piece costs something even if it is passed over.
#define MAX_WORK ((uint64_t)64 << 20)
#define PIECE_WORK 256
#define DECODE_WORK 16384

static bool has_room(const struct td_find *find, uint64_t index)
{
	return find->matches.count < find->limit ||
	       (find->matches.count && td_vec_last(&find->matches)->index == index);
}

static struct td_error *take_matches(struct td_find *find, const struct td_matcher *matcher,
				     bool *ret_overflows)
{
	bool is_backward = find->direction == TD_BACKWARD;
	size_t count = matcher->found.count;
	for (size_t i = 0; i < count; i++) {
		struct td_hit match = matcher->found.items[is_backward ? count - 1 - i : i];
		if (is_backward ? match.index > find->next : match.index < find->next)
			continue;
		if (!has_room(find, match.index)) {
			find->next = match.index;
			*ret_overflows = true;
			break;
		}
		TD_TRY(td_vec_push(&find->matches, match));
	}
	return NULL;
}

static struct td_error *search_pieces(struct td_find *find, struct td_matcher *matcher)
{
	struct td_piece piece;
	for (uint64_t work = 0; work < MAX_WORK && td_piece_at(matcher->thread, find->next, &piece);
	     work += PIECE_WORK) {
		bool may_match = false, overflows = false;
		TD_TRY(td_matcher_may_match(matcher, &piece, &may_match));
		if (may_match && find->matches.count >= find->limit)
			break;
		if (may_match) {
			TD_TRY(td_matcher_scan(matcher, &piece));
			TD_TRY(take_matches(find, matcher, &overflows));
			work += piece.count + DECODE_WORK;
		}
		if (overflows)
			break;
		find->next = find->direction == TD_BACKWARD ? piece.start - 1 :
							      piece.start + piece.count;
	}
	return NULL;
}

static bool can_match(const struct td_find *find)
{
	for (size_t i = 0; i < find->target_count; i++)
		if (find->targets[i].ranges.count)
			return true;
	return false;
}

struct td_error *td_find_from(const struct td_replay_thread *thread, uint64_t from,
			      struct td_find *find)
{
	TD_CLEANUP(td_matcher_deinit)
	struct td_matcher matcher = { thread, find->targets, find->target_count };
	find->matches.count = 0;
	find->next = find->direction == TD_BACKWARD ? td_thread_clamp(thread, from) : from;
	bool is_possible = can_match(find);
	if (is_possible)
		TD_TRY(search_pieces(find, &matcher));
	if (!is_possible || find->next >= thread->instructions)
		find->next = TD_OUTSIDE;
	return NULL;
}

struct td_error *td_find_nearest(struct td_matcher *matcher, uint64_t start, uint64_t end,
				 enum td_direction direction, uint64_t *ret)
{
	bool is_backward = direction == TD_BACKWARD;
	struct td_piece piece;
	*ret = TD_OUTSIDE;
	for (uint64_t next = is_backward ? end - 1 : start;
	     *ret == TD_OUTSIDE && next >= start && next < end &&
	     td_piece_at(matcher->thread, next, &piece);
	     next = is_backward ? piece.start - 1 : piece.start + piece.count) {
		bool may_match = false;
		TD_TRY(td_matcher_may_match(matcher, &piece, &may_match));
		if (!may_match)
			continue;
		TD_TRY(td_matcher_scan(matcher, &piece));
		td_vec_each (hit, &matcher->found) {
			if (hit->index >= start && hit->index < end &&
			    (is_backward || *ret == TD_OUTSIDE))
				*ret = hit->index;
		}
	}
	return NULL;
}

void td_find_deinit(struct td_find *find)
{
	td_vec_free(&find->matches);
}

static bool has_other_threads(const struct td_replay_thread *thread)
{
	TD_AUTO_ROW struct td_index_row row = td_index_prepare(
		&thread->trace->db, "SELECT 1 FROM threads WHERE id != ? AND instructions",
		thread->id);
	return td_index_next(&row);
}

const char *td_find_explain_none(const struct td_replay_thread *thread)
{
	bool has_others = has_other_threads(thread);
	if (!thread->trace->omissions)
		return has_others ?
			       "no match in this thread, but that code ran: try the others in /threads" :
			       NULL;
	return has_others ?
		       "it is not in what was kept of this thread: try the others in /threads" :
		       "it is not in what was kept of this trace";
}
