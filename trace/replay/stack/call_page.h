// One page of the calls that overlap a range, with their times.
#pragma once

#include "trace/replay/stack/spans.h"
#include "trace/replay/stopwatch.h"

// Set up `spans`, and zero the rest.
struct td_call_page {
	struct td_call_spans spans;
	struct td_calls calls;
	bool has_more;
	uint64_t next;			 // where the range goes on
	uint64_t next_start, next_depth; // for the `spans` of the next page
	TD_VEC(uint64_t) times; // two for each call, in ns; empty until td_call_page_time()
};

// Takes `limit` calls at most, and fewer if finding them takes long.
TD_MUST_USE struct td_error *td_call_page_fill(struct td_call_page *page, uint64_t limit);
TD_MUST_USE struct td_error *td_call_page_time(struct td_call_page *page, enum td_timing timing);
void td_call_page_deinit(struct td_call_page *page);
