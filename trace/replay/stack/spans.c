#include "trace/replay/stack/spans.h"

#include "base/text.h"
#include "trace/replay/own.h"

// A window is this many times the shortest call that is wanted, within limits.
#define CALLS_IN_A_WINDOW 1024
#define MIN_WINDOW (512 << 10)
#define MAX_DECODED_WINDOW (2 << 20)
#define MAX_WINDOW ((uint64_t)1 << 50)

void td_call_spans_choose(struct td_call_spans *spans, uint64_t start, uint64_t count,
			  uint64_t shortest)
{
	spans->filter = (struct td_call_filter){
		start, start + TD_MIN(count, spans->thread.instructions - start), shortest ?: 1
	};
}

void td_call_spans_deinit(struct td_call_spans *spans)
{
	td_vec_free(&spans->calls);
	td_map_free(&spans->is_own);
}

static uint64_t window_size(uint64_t shortest)
{
	uint64_t limit = shortest < TD_LONG_CALL ? MAX_DECODED_WINDOW : MAX_WINDOW;
	uint64_t size = TD_MIN(shortest, limit / CALLS_IN_A_WINDOW) * CALLS_IN_A_WINDOW;
	return TD_MAX(size, (uint64_t)MIN_WINDOW);
}

struct td_error *td_call_spans_next(struct td_call_spans *spans)
{
	struct td_call_filter window = spans->filter;
	window.end = TD_MIN(window.end, window.start + window_size(window.min_instructions));
	TD_TRY(td_frames_collect(&spans->thread, &window, &spans->calls, NULL));
	size_t kept = 0;
	td_vec_each (call, &spans->calls) {
		if ((TD_COMPARE(call->frame.start, spans->next_start) ?:
			     TD_COMPARE((uint64_t)call->level, spans->next_depth)) >= 0)
			spans->calls.items[kept++] = *call;
	}
	spans->calls.count = kept;
	spans->filter.start = spans->next_start = window.end;
	spans->next_depth = 0;
	return NULL;
}

struct td_error *td_call_spans_name(const struct td_call_spans *spans,
				    const struct td_closed_frame *call, struct td_span_name *ret)
{
	struct td_trace *trace = spans->thread.trace;
	const struct td_function *function = &trace->source.blocks.functions[call->frame.function];
	struct td_functions *functions = NULL;
	TD_TRY(td_codemap_functions(&trace->source.code, function->module, &functions));
	*ret = (struct td_span_name){
		td_base_name(trace->bundle.modules.items[function->module].system_path),
		td_functions_name(functions, function->number),
		function->entry,
	};
	return NULL;
}

struct td_error *td_call_spans_is_own(struct td_call_spans *spans,
				      const struct td_closed_frame *call, bool *ret)
{
	uint32_t known = td_map_get(&spans->is_own, call->frame.function);
	*ret = known == true;
	if (known != TD_NONE)
		return NULL;
	struct td_trace *trace = spans->thread.trace;
	const struct td_function *function = &trace->source.blocks.functions[call->frame.function];
	TD_TRY(td_is_own_function(trace, function->module, function->entry, ret));
	return td_map_put(&spans->is_own, call->frame.function, *ret);
}
