// One page of the calls that overlap a range.
#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/number.h"
#include "trace/questions/arguments.h"
#include "trace/replay/stack/call_page.h"

#define DEFAULT_LIMIT 10000
#define CURSOR_SIZE 48

// A cursor is the start and the depth of the next call: "START-DEPTH".
static struct td_error *resume(struct td_call_spans *spans, const char *cursor)
{
	char text[CURSOR_SIZE];
	bool fits = (size_t)snprintf(text, sizeof(text), "%s", cursor) < sizeof(text);
	char *depth = text;
	strsep(&depth, "-");
	if (!fits || !depth || !td_parse_u64(text, 10, &spans->next_start) ||
	    !td_parse_u64(depth, 10, &spans->next_depth))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"cursor\" must be the \"nextCursor\" of a reply, not \"%.80s\"",
			cursor);
	spans->filter.start = TD_MAX(spans->filter.start, spans->next_start);
	return NULL;
}

static struct td_error *write_call(struct td_call_page *page, size_t i, struct td_json *json)
{
	const struct td_closed_frame *call = &page->calls.items[i];
	struct td_span_name name;
	TD_TRY(td_call_spans_name(&page->spans, call, &name));
	bool is_own = false;
	TD_TRY(td_call_spans_is_own(&page->spans, call, &is_own));
	td_json_begin_object(json, NULL);
	td_json_string(json, "function", name.function);
	td_json_string(json, "module", name.module);
	td_json_address(json, "moduleAddress", name.entry);
	td_json_bool(json, "own", is_own);
	td_json_i64(json, "depth", call->level);
	td_json_u64(json, "start", call->frame.start);
	td_json_u64(json, "instructions", call->end - call->frame.start);
	td_json_bool(json, "entered", call->frame.entered);
	uint64_t began = page->times.count ? page->times.items[2 * i] : 0;
	if (began) {
		td_json_wide(json, "timeNs", began);
		td_json_wide(json, "durationNs",
			     TD_MAX(page->times.items[2 * i + 1], began) - began);
	} else {
		td_json_null(json, "timeNs");
		td_json_null(json, "durationNs");
	}
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_page(struct td_call_page *page, const char *times,
				   struct td_writer *out)
{
	char cursor[CURSOR_SIZE];
	snprintf(cursor, sizeof(cursor), "%" PRIu64 "-%" PRIu64, page->next_start,
		 page->next_depth);
	struct td_json json = { out };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "total", page->spans.thread.instructions);
	td_json_u64_if(&json, "next", page->has_more, page->next);
	td_json_string(&json, "nextCursor", page->has_more ? cursor : NULL);
	td_json_string(&json, "times", times);
	td_json_begin_array(&json, "calls");
	for (size_t i = 0; i < page->calls.count; i++)
		TD_TRY(write_call(page, i, &json));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static const char *choose_times(const struct td_call_spans *spans, struct json_object *args)
{
	if (!td_thread_has_time(&spans->thread))
		return "none";
	return td_get_string(args, "times")			     ?:
		       spans->filter.min_instructions < TD_LONG_CALL ? "exact" :
								       "estimated";
}

static struct td_error *answer_calls(const struct td_query *query)
{
	TD_CLEANUP(td_call_page_deinit) struct td_call_page page = { 0 };
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), &page.spans.thread));
	td_read_call_range(&page.spans, query->args);
	const char *cursor = td_get_string(query->args, "cursor");
	if (cursor)
		TD_TRY(resume(&page.spans, cursor));
	TD_TRY(td_call_page_fill(&page, td_get_u64(query->args, "limit", DEFAULT_LIMIT)));
	const char *times = choose_times(&page.spans, query->args);
	if (strcmp(times, "none") != 0)
		TD_TRY(td_call_page_time(&page, strcmp(times, "exact") == 0 ? TD_TIMING_EXACT :
									      TD_TIMING_ESTIMATED));
	return write_page(&page, times, query->out);
}

static const struct td_parameter parameters[] = {
	TD_CALL_RANGE_PARAMETERS,
	TD_PAGE_PARAMETERS,
	{ "times", TD_ENUM, .choices = TD_CHOICES("exact", "estimated", "none") },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_calls_question = {
	.path = "/v1/traces/{id}/threads/{tid}/calls",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_calls,
};
