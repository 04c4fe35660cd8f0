#include "trace/symbols/spans.h"

#include <stdbool.h>

#include "base/heap.h"
#include "base/search.h"

static int compare_spans(const void *left, const void *right)
{
	const struct td_span *a = left, *b = right;
	return TD_COMPARE(a->start, b->start)	      ?:
		       TD_COMPARE(a->depth, b->depth) ?:
							TD_COMPARE(a->value, b->value);
}

static bool wins(struct td_span a, struct td_span b)
{
	return a.depth != b.depth ? a.depth > b.depth : compare_spans(&a, &b) > 0;
}

// Moves what the heap of open spans covers between `at` and `limit` to `flat`.
static struct td_error *advance(struct td_spans *open, uint64_t at, uint64_t limit,
				struct td_spans *flat)
{
	while (open->count && at < limit) {
		struct td_span piece = open->items[0];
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

struct td_error *td_spans_flatten(struct td_spans *spans)
{
	TD_AUTO_VEC struct td_spans open = { 0 }, flat = { 0 };
	td_vec_sort(spans, compare_spans);
	uint64_t at = 0;
	td_vec_each (span, spans) {
		TD_TRY(advance(&open, at, span->start, &flat));
		at = span->start;
		TD_TRY(td_vec_reserve(&open, 1));
		td_heap_push(&open, *span, wins);
	}
	TD_TRY(advance(&open, at, UINT64_MAX, &flat));
	td_vec_free(spans);
	*spans = flat;
	flat = (struct td_spans){ 0 };
	return NULL;
}

size_t td_spans_search(const struct td_spans *spans, uint64_t address)
{
	return td_count_leading(i, spans->count, spans->items[i].end <= address);
}

const struct td_span *td_spans_find(const struct td_spans *spans, uint64_t address)
{
	size_t i = td_spans_search(spans, address);
	return i < spans->count && spans->items[i].start <= address ? &spans->items[i] : NULL;
}
