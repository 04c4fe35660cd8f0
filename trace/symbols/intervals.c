#include "trace/symbols/intervals.h"

#include <stdbool.h>

#include "base/heap.h"
#include "base/search.h"

static int compare_intervals(const void *left, const void *right)
{
	const struct td_interval *a = left, *b = right;
	return TD_COMPARE(a->start, b->start)	      ?:
		       TD_COMPARE(a->depth, b->depth) ?:
							TD_COMPARE(a->value, b->value);
}

static bool wins(struct td_interval a, struct td_interval b)
{
	return a.depth != b.depth ? a.depth > b.depth : compare_intervals(&a, &b) > 0;
}

// Moves what the heap of open intervals covers between `at` and `limit` to `flat`.
static struct td_error *advance(struct td_intervals *open, uint64_t at, uint64_t limit,
				struct td_intervals *flat)
{
	while (open->count && at < limit) {
		struct td_interval piece = open->items[0];
		if (piece.end <= limit)
			td_heap_pop(open, wins);
		if (piece.end <= at)
			continue;
		piece.start = at;
		at = piece.end = TD_MIN(piece.end, limit);
		TD_TRY(td_vec_push(flat, piece));
	}
	return NULL;
}

struct td_error *td_intervals_flatten(struct td_intervals *intervals)
{
	TD_AUTO_VEC struct td_intervals open = { 0 }, flat = { 0 };
	td_vec_sort(intervals, compare_intervals);
	uint64_t at = 0;
	td_vec_each (interval, intervals) {
		TD_TRY(advance(&open, at, interval->start, &flat));
		at = interval->start;
		TD_TRY(td_vec_reserve(&open, 1));
		td_heap_push(&open, *interval, wins);
	}
	TD_TRY(advance(&open, at, UINT64_MAX, &flat));
	td_vec_free(intervals);
	*intervals = flat;
	flat = (struct td_intervals){ 0 };
	return NULL;
}

size_t td_intervals_search(const struct td_intervals *intervals, uint64_t address)
{
	return td_count_leading(i, intervals->count, intervals->items[i].end <= address);
}

const struct td_interval *td_intervals_find(const struct td_intervals *intervals, uint64_t address)
{
	size_t i = td_intervals_search(intervals, address);
	return i < intervals->count && intervals->items[i].start <= address ? &intervals->items[i] :
									      NULL;
}
