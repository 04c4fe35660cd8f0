// Myers' greedy search, with a bound, and patience sorting where that gives up.
#include "trace/compare/subsequence.h"

#include <stdbool.h>

#include "base/search.h"
#include "base/vec.h"

// The search keeps half the square of this many numbers, and passes over the lists as often.
#define MAX_DISTANCE 512

// The items from `a` and `b` on, up to the ends.
struct span {
	uint32_t a, b, a_end, b_end;
};

struct search {
	struct td_keys a, b;
	uint32_t *partners;
	// For each distance d, and for each number i <= d of items dropped from `a`: how far `a`
	// gets.
	TD_VEC(uint32_t) reach;
};

static void search_deinit(struct search *search)
{
	td_vec_free(&search->reach);
}

static uint32_t *round_of(const struct search *search, uint32_t distance)
{
	return search->reach.items + (size_t)distance * (distance + 1) / 2;
}

// Whether the best way to a cell drops an item of `a` last, and not one of `b`.
static bool drops_from_a(const struct search *search, uint32_t distance, uint32_t i)
{
	const uint32_t *before = round_of(search, distance - 1);
	return i == distance || (i && before[i - 1] >= before[i]);
}

// Where a cell's run of equal items begins, from the span's start in `a`.
static uint32_t run_start(const struct search *search, uint32_t distance, uint32_t i)
{
	if (!distance)
		return 0;
	const uint32_t *before = round_of(search, distance - 1);
	return drops_from_a(search, distance, i) ? before[i - 1] + 1 : before[i];
}

static void pair_backwards(struct search *search, struct span span, uint32_t distance, uint32_t i)
{
	for (;; distance--) {
		for (uint32_t x = run_start(search, distance, i); x < round_of(search, distance)[i];
		     x++)
			search->partners[span.a + x] = span.b + x + distance - 2 * i;
		if (!distance)
			return;
		i -= drops_from_a(search, distance, i);
	}
}

static struct td_error *match_closely(struct search *search, struct span span, bool *ret)
{
	const uint64_t *a = search->a.items, *b = search->b.items;
	for (; span.a < span.a_end && span.b < span.b_end && a[span.a] == b[span.b]; span.b++)
		search->partners[span.a++] = span.b;
	while (span.a < span.a_end && span.b < span.b_end && a[span.a_end - 1] == b[span.b_end - 1])
		search->partners[--span.a_end] = --span.b_end;
	uint32_t a_count = span.a_end - span.a, b_count = span.b_end - span.b;
	*ret = !a_count || !b_count;
	search->reach.count = 0;
	for (uint32_t distance = 0; !*ret && distance <= MAX_DISTANCE; distance++) {
		TD_TRY(td_vec_resize(&search->reach, search->reach.count + distance + 1));
		for (uint32_t i = 0; !*ret && i <= distance; i++) {
			uint32_t x = run_start(search, distance, i), y = x + distance - 2 * i;
			for (; x < a_count && y < b_count && a[span.a + x] == b[span.b + y]; y++)
				x++;
			round_of(search, distance)[i] = x;
			*ret = x >= a_count && y >= b_count;
			if (*ret)
				pair_backwards(search, span, distance, i);
		}
	}
	return NULL;
}

#define REPEATED (TD_NONE - 1)

static struct td_error *find_places(struct td_keys keys, struct td_map *places)
{
	for (uint32_t i = 0; i < keys.count; i++) {
		bool is_new = td_map_get(places, keys.items[i]) == TD_NONE;
		TD_TRY(td_map_put(places, keys.items[i], is_new ? i : REPEATED));
	}
	return NULL;
}

// Pairs as many of the keys that each list has once as are in the same order in both.
static struct td_error *match_unique(struct search *search)
{
	TD_CLEANUP(td_map_free) struct td_map in_a = { 0 }, in_b = { 0 };
	TD_TRY(find_places(search->a, &in_a));
	TD_TRY(find_places(search->b, &in_b));
	const uint64_t *a = search->a.items;
	// The last item of the best chain of each length, and each item's predecessor.
	TD_AUTO_VEC TD_VEC(uint32_t) ends = { 0 }, before = { 0 };
	TD_TRY(td_vec_resize(&before, search->a.count));
	for (uint32_t i = 0; i < search->a.count; i++) {
		uint32_t place = td_map_get(&in_b, a[i]);
		if (place >= REPEATED || td_map_get(&in_a, a[i]) == REPEATED)
			continue;
		size_t length = td_count_leading(n, ends.count,
						 td_map_get(&in_b, a[ends.items[n]]) < place);
		before.items[i] = length ? ends.items[length - 1] : TD_NONE;
		if (length == ends.count)
			TD_TRY(td_vec_push(&ends, i));
		ends.items[length] = i;
	}
	for (uint32_t i = ends.count ? *td_vec_last(&ends) : TD_NONE; i != TD_NONE;
	     i = before.items[i])
		search->partners[i] = td_map_get(&in_b, a[i]);
	return NULL;
}

struct td_error *td_subsequence_find(struct td_keys a, struct td_keys b, uint32_t *partners)
{
	TD_CLEANUP(search_deinit) struct search search = { a, b, partners };
	for (uint32_t i = 0; i < a.count; i++)
		partners[i] = TD_NONE;
	bool is_done;
	TD_TRY(match_closely(&search, (struct span){ 0, 0, a.count, b.count }, &is_done));
	if (is_done)
		return NULL;
	for (uint32_t i = 0; i < a.count; i++)
		partners[i] = TD_NONE;
	TD_TRY(match_unique(&search));
	for (struct span span = { 0 }; span.a_end <= a.count; span.a_end++) {
		if (span.a_end < a.count && partners[span.a_end] == TD_NONE)
			continue;
		span.b_end = span.a_end < a.count ? partners[span.a_end] : b.count;
		TD_TRY(match_closely(&search, span, &is_done));
		span.a = span.a_end + 1;
		span.b = span.b_end + 1;
	}
	return NULL;
}
