// What each function ran.
#include "base/json.h"
#include "base/paging.h"
#include "base/text.h"
#include "trace/questions/arguments.h"
#include "trace/questions/folded.h"
#include "trace/questions/query.h"
#include "trace/replay/own.h"
#include "trace/replay/places.h"

#define DEFAULT_LIMIT 1000

static const char *const orders[] = {
	[TD_BY_SELF] = "self",
	[TD_BY_TOTAL] = "total",
	[TD_BY_CALLS] = "calls",
	NULL,
};

static struct td_error *write_row(struct td_trace *trace, const struct td_profile_row *row,
				  const struct td_replay_threads *threads, struct td_json *json)
{
	struct td_place place;
	TD_TRY(td_place_find(trace, row->module, row->entry, &place));
	struct td_inlining level = { .call_file = place.file,
				     .call_line = place.line,
				     .parent = place.inlining };
	while (level.parent)
		TD_TRY(td_place_inlining(trace, level.parent, &level));
	bool is_own = false;
	TD_TRY(td_is_own_function(trace, row->module, row->entry, &is_own));
	td_json_begin_object(json, NULL);
	td_json_string(json, "function", place.function);
	td_json_string(json, "module", place.module);
	td_json_address(json, "offset", row->entry);
	td_json_string(json, "file", level.call_file);
	td_json_u64_if(json, "line", level.call_line, level.call_line);
	td_json_bool(json, "own", is_own);
	bool has_thread = row->thread < threads->count;
	td_json_u64_if(json, "tid", has_thread, has_thread ? threads->items[row->thread].tid : 0);
	td_json_u64(json, "calls", row->calls);
	td_json_u64(json, "selfInstructions", row->self_instructions);
	td_json_u64(json, "totalInstructions", row->total_instructions);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_page(const struct td_query *query, const struct td_totals *totals,
				   size_t start)
{
	size_t end = TD_MIN(totals->count, start + td_get_u64(query->args, "limit", DEFAULT_LIMIT));
	TD_AUTO_VEC struct td_replay_threads threads = { 0 };
	TD_TRY(td_trace_threads(query->trace, &threads));
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "instructions", td_totals_instructions(totals));
	td_json_string(&json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_begin_array(&json, "functions");
	for (size_t i = start; i < end; i++)
		TD_TRY(write_row(query->trace, &totals->items[i], &threads, &json));
	td_json_end_array(&json);
	if (end < totals->count)
		td_json_wide(&json, "nextCursor", end);
	else
		td_json_null(&json, "nextCursor");
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_profile(const struct td_query *query)
{
	struct td_profile_filter filter;
	TD_TRY(td_read_profile_filter(query, &filter));
	if (td_text_equal(td_get_string(query->args, "format"), "folded"))
		return td_folded_write(&filter, query->out);

	uint64_t start = 0;
	TD_TRY(td_read_page_cursor(query->args, UINT64_MAX, &start));
	TD_AUTO_VEC struct td_totals totals = { 0 };
	TD_TRY(td_totals_read(&filter, &totals));
	const char *order = td_get_string(query->args, "sort") ?: orders[TD_BY_SELF];
	td_totals_sort(&totals, (enum td_totals_order)td_choice_index(orders, order));
	return write_page(query, &totals, TD_MIN(start, totals.count));
}

static struct td_error *check_profile(struct json_object *args, const char *format)
{
	static const char *const of_pages[] = { "sort", "limit", "cursor" };
	for (size_t i = 0; i < TD_COUNT(of_pages); i++) {
		if (strcmp(format, "folded") == 0 &&
		    json_object_object_get_ex(args, of_pages[i], NULL))
			return td_error_new(TD_BAD_ARGUMENT,
					    "format=folded gives every path: leave out \"%s\"",
					    of_pages[i]);
	}
	return NULL;
}

static const char *const formats[] = { "json", "folded", NULL };

static const struct td_parameter parameters[] = {
	{ "tid", TD_STRING },
	{ "module", TD_STRING },
	{ "sort", TD_ENUM, .choices = orders },
	{ "format", TD_ENUM, .choices = formats },
	TD_PAGE_PARAMETERS,
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_profile_question = {
	.path = "/v1/traces/{id}/profile",
	.parameters = parameters,
	.formats = formats,
	.on_pt = answer_profile,
	.check = check_profile,
};
