// Routes that ask a question about an indexed trace. A worker writes the answer (trace/questions),
// so a new question needs only its parameters and a row in the table at the end.
#include "api/http/listing.h"
#include "api/http/reply.h"
#include "base/number.h"
#include "base/text.h"
#include "store/answers.h"

// The `data` of a route.
struct question {
	const char *default_format;
	// For rules that span parameters. May be NULL.
	struct td_error *(*check)(struct json_object *args, const char *format);
};

static const char *media_type(const char *format)
{
	if (strcmp(format, "json") == 0 || strcmp(format, "perfetto") == 0)
		return TD_MEDIA_JSON;
	return strcmp(format, "ndjson") == 0 ? "application/x-ndjson" : "text/plain; charset=utf-8";
}

static struct td_error *ask(struct td_request *request)
{
	const struct question *kind = request->route->data;
	const char *format = td_get_string(request->args, "format") ?: kind->default_format;
	if (kind->check)
		TD_TRY(kind->check(request->args, format));
	const char *tid = td_request_segment(request, "tid");
	if (tid)
		TD_TRY(td_args_set(request->args, "tid", json_object_new_string(tid)));
	const char *layer = td_request_segment(request, "layer");
	if (layer)
		TD_TRY(td_args_set(request->args, "layer", json_object_new_string(layer)));

	struct td_question question = {
		.trace_id = td_request_segment(request, "id"),
		.against_id = td_get_string(request->args, "against"),
		.name = td_base_name(request->route->path),
		.args = request->args,
		.revision = td_get_u64(request->args, "revision", 0),
		.known_tags = td_request_header(request, "If-None-Match"),
		.client_fd = td_request_socket(request),
	};
	struct td_tagged_answer answer;
	TD_TRY(td_store_ask(request->store, &question, &answer));
	return td_reply_answer(request, media_type(format), &answer);
}

static struct td_error *check_range(struct json_object *args, const char *format)
{
	if (strcmp(format, "json") == 0 && td_get_u64(args, "count", 0) > TD_MAX_PAGE_ITEMS)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"count\" must be %d at most: follow \"next\", or stream with format=ndjson",
			TD_MAX_PAGE_ITEMS);
	const char *time = td_get_string(args, "time");
	if (time && !td_parse_u64(time, 10, &(uint64_t){ 0 }))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"time\" must be nanoseconds, as in \"timeNs\", not \"%.80s\"",
			time);
	if (time && json_object_object_get_ex(args, "start", NULL))
		return td_error_new(TD_BAD_ARGUMENT, "give \"start\" or \"time\", not both");
	return NULL;
}

static struct td_error *check_diff(struct json_object *args, const char *format)
{
	(void)format;
	if (td_get_string(args, "against"))
		return NULL;
	return td_error_new(TD_BAD_ARGUMENT,
			    "parameter \"against\" is needed: the id of the trace to compare with");
}

static const struct td_parameter diff_parameters[] = {
	{ "against", TD_STRING },
	{ "module", TD_STRING, .repeated = true },
	{ "tid", TD_STRING },
	{ "againstTid", TD_STRING },
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "againstStart", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "limit", TD_INTEGER, 1, 1000 },
	{ "lineLimit", TD_INTEGER, 0, TD_MAX_PAGE_ITEMS },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter instruction_parameters[] = {
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "time", TD_STRING },
	{ "count", TD_INTEGER, 0, INT64_MAX },
	{ "fields", TD_STRING },
	{ "format", TD_ENUM, .choices = TD_CHOICES("json", "ndjson", "text") },
	{ "syntax", TD_ENUM, .choices = TD_CHOICES("att", "intel") },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter event_parameters[] = {
	{ "instance", TD_STRING },
	{ "cpu", TD_STRING },
	{ "pid", TD_STRING },
	{ "name", TD_STRING },
	{ "until", TD_STRING },
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "time", TD_STRING },
	{ "count", TD_INTEGER, 0, INT64_MAX },
	{ "format", TD_ENUM, .choices = TD_CHOICES("json", "text") },
	{ "flags", TD_STRING },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

#define SPAN_PARAMETERS                                                                       \
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX }, { "count", TD_INTEGER, 0, INT64_MAX }, \
	{                                                                                     \
		"minInstructions", TD_INTEGER, 0, INT64_MAX                                   \
	}

static const struct td_parameter call_parameters[] = {
	SPAN_PARAMETERS,
	TD_PAGE_PARAMETERS,
	{ "times", TD_ENUM, .choices = TD_CHOICES("exact", "estimated", "none") },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter export_parameters[] = {
	SPAN_PARAMETERS,
	{ "format", TD_ENUM, .choices = TD_CHOICES("perfetto") },
	{ "tid", TD_STRING },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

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

static const struct td_parameter profile_parameters[] = {
	{ "tid", TD_STRING },
	{ "module", TD_STRING },
	{ "sort", TD_ENUM, .choices = TD_CHOICES("self", "total", "calls") },
	{ "format", TD_ENUM, .choices = TD_CHOICES("json", "folded") },
	TD_PAGE_PARAMETERS,
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter coverage_parameters[] = {
	{ "module", TD_STRING },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter search_parameters[] = {
	{ "function", TD_STRING },
	{ "address", TD_STRING },
	{ "line", TD_STRING },
	{ "module", TD_STRING },
	{ "from", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "direction", TD_ENUM, .choices = TD_CHOICES("forward", "backward") },
	{ "limit", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter step_parameters[] = {
	{ "from", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "direction", TD_ENUM, .choices = TD_CHOICES("forward", "backward") },
	{ "by", TD_ENUM, .choices = TD_CHOICES("instruction", "line", "over", "out") },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter line_parameters[] = {
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "count", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	{ "module", TD_STRING },
	{ "system", TD_BOOLEAN },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter stack_parameters[] = {
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "limit", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	{ "skip", TD_INTEGER, 0, INT64_MAX },
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter revision_parameters[] = {
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

static const struct td_parameter layer_parameters[] = {
	{ "pid", TD_INTEGER, 0, INT32_MAX },
	{ "rangeStart", TD_INTEGER, 0, INT64_MAX },
	{ "rangeLimit", TD_INTEGER, 0, TD_MAX_PAGE_ITEMS },
	TD_PAGE_PARAMETERS,
	{ "revision", TD_INTEGER, 1, INT64_MAX },
	{ 0 },
};

// The last part of the path names the query.
#define QUESTION(path, parameters, ...)                        \
	{                                                      \
		QUESTION_FIELDS(path, parameters, __VA_ARGS__) \
	}
#define QUESTION_FIELDS(path, parameters, ...)                               \
	"GET", "/v1/traces/{id}" path, TD_SCOPE_READ, parameters, NULL, ask, \
		&(const struct question)                                     \
	{                                                                    \
		__VA_ARGS__                                                  \
	}

const struct td_route td_question_routes[] = {
	QUESTION("/diff", diff_parameters, "json", check_diff),
	QUESTION("/threads/{tid}/instructions", instruction_parameters, "json", check_range),
	QUESTION("/threads/{tid}/calls", call_parameters, "json"),
	QUESTION("/export", export_parameters, "perfetto"),
	QUESTION("/profile", profile_parameters, "json", check_profile),
	QUESTION("/coverage", coverage_parameters, "lcov"),
	QUESTION("/threads/{tid}/search", search_parameters, "json"),
	QUESTION("/threads/{tid}/step", step_parameters, "json"),
	{ QUESTION_FIELDS("/threads/{tid}/lines", line_parameters, "json"),
	  .admits_uploaders = true },
	{ QUESTION_FIELDS("/threads/{tid}/stack", stack_parameters, "json"),
	  .admits_uploaders = true },
	QUESTION("/events", event_parameters, "json", check_range),
	QUESTION("/kernel", NULL, "json"),
	QUESTION("/kernel/log", NULL, "text"),
	QUESTION("/layers", revision_parameters, "json"),
	QUESTION("/layers/{layer}", layer_parameters, "json"),
	{ 0 },
};
