#include "trace/replay/stack/call_page.h"

// A page ends once it has decoded this many instructions, however few calls it has.
#define MAX_DECODED (4 << 20)

// The start or the end of a call.
struct edge {
	uint64_t index;
	size_t slot; // in `times`
};

void td_call_page_deinit(struct td_call_page *page)
{
	td_call_spans_deinit(&page->spans);
	td_vec_free(&page->calls);
	td_vec_free(&page->times);
}

struct td_error *td_call_page_fill(struct td_call_page *page, uint64_t limit)
{
	struct td_call_spans *spans = &page->spans;
	uint64_t start = spans->filter.start;
	uint64_t budget = spans->filter.min_instructions < TD_LONG_CALL ? MAX_DECODED : UINT64_MAX;
	while (td_call_spans_remain(spans) && spans->filter.start - start < budget) {
		TD_TRY(td_call_spans_next(spans));
		td_vec_each (call, &spans->calls) {
			if (page->calls.count == limit) {
				page->has_more = true;
				page->next = TD_MAX(start, call->frame.start);
				page->next_start = call->frame.start;
				page->next_depth = (uint64_t)call->level;
				return NULL;
			}
			TD_TRY(td_vec_push(&page->calls, *call));
		}
	}
	page->has_more = td_call_spans_remain(spans);
	page->next = page->next_start = spans->filter.start;
	return NULL;
}

static int compare_edges(const void *a, const void *b)
{
	const struct edge *x = a, *y = b;
	return TD_COMPARE(x->index, y->index);
}

struct td_error *td_call_page_time(struct td_call_page *page, enum td_timing timing)
{
	TD_AUTO_VEC TD_VEC(struct edge) edges = { 0 };
	TD_TRY(td_vec_resize(&edges, 2 * page->calls.count));
	TD_TRY(td_vec_resize(&page->times, edges.count));
	for (size_t i = 0; i < edges.count; i++) {
		const struct td_closed_frame *call = &page->calls.items[i / 2];
		edges.items[i] = (struct edge){ i % 2 ? call->end : call->frame.start, i };
	}
	td_vec_sort(&edges, compare_edges);
	TD_AUTO_STOPWATCH struct td_stopwatch watch =
		td_stopwatch_make(&page->spans.thread, timing);
	td_vec_each (edge, &edges)
		TD_TRY(td_stopwatch_read(&watch, edge->index, &page->times.items[edge->slot]));
	return NULL;
}
