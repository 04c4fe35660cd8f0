// The calls that overlap a range, in order, a window at a time: memory does not grow with the
// range.
#pragma once

#include "trace/replay/stack/frames.h"

struct td_call_spans {
	struct td_replay_thread thread;
	struct td_call_filter filter; // its `start` moves on with each window
	// Where the calls yet to come begin: at this index and depth, or later.
	uint64_t next_start, next_depth;
	struct td_calls calls; // of the latest window
	struct td_map is_own;  // by function number
};

// Takes the calls of `shortest` instructions or more that overlap a range, whose `start` is not
// past the thread's end. `thread` is set already.
void td_call_spans_choose(struct td_call_spans *spans, uint64_t start, uint64_t count,
			  uint64_t shortest);
void td_call_spans_deinit(struct td_call_spans *spans);

static inline bool td_call_spans_remain(const struct td_call_spans *spans)
{
	return spans->filter.start < spans->filter.end;
}

// Replaces `calls` with those of the next window, which may be none.
TD_MUST_USE struct td_error *td_call_spans_next(struct td_call_spans *spans);

// The strings live as long as the trace.
struct td_span_name {
	const char *module;
	const char *function; // NULL without a symbol
	uint64_t entry;	      // the file's own address
};

TD_MUST_USE struct td_error *td_call_spans_name(const struct td_call_spans *spans,
						const struct td_closed_frame *call,
						struct td_span_name *ret);
TD_MUST_USE struct td_error *td_call_spans_is_own(struct td_call_spans *spans,
						  const struct td_closed_frame *call, bool *ret);
