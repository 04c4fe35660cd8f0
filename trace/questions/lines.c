// The last source lines that ran up to an instruction.
#include "trace/questions/lines.h"

#include "trace/questions/arguments.h"
#include "trace/questions/query.h"

#define DEFAULT_COUNT 20

void td_last_lines_write(const struct td_last_lines *lines, struct td_json *json, const char *key)
{
	td_json_begin_array(json, key);
	td_vec_each (visit, &lines->visits) {
		td_json_begin_object(json, NULL);
		td_json_u64(json, "index", visit->index);
		td_json_string(json, "module", visit->place.module);
		td_json_string(json, "function", visit->function);
		td_json_string(json, "file", visit->place.file);
		td_json_u64(json, "line", visit->place.line);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

static struct td_error *answer_lines(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	const char *module = td_get_string(query->args, "module");
	TD_CLEANUP(td_last_lines_deinit)
	struct td_last_lines lines = {
		.count = td_get_u64(query->args, "count", DEFAULT_COUNT),
		.module = module,
		.wants_system = td_get_bool(query->args, "system",
					    module || td_last_lines_need_system(query->trace)),
	};
	uint64_t at = td_thread_index(&thread, td_get_i64(query->args, "at", -1));
	TD_TRY(td_last_lines_at(&thread, at, &lines));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_last_lines_write(&lines, &json, "lines");
	td_json_u64_if(&json, "next", lines.next != TD_OUTSIDE, lines.next);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "count", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	{ "module", TD_STRING },
	{ "system", TD_BOOLEAN },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_lines_question = {
	.path = "/v1/traces/{id}/threads/{tid}/lines",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_lines,
	.admits_uploaders = true,
};
