// Where a debugger's step from an instruction would stop, forwards or backwards.
#include "trace/replay/search/step.h"
#include "base/json.h"
#include "base/text.h"
#include "trace/questions/arguments.h"
#include "trace/questions/query.h"

static enum td_step_unit read_unit(const char *by)
{
	if (td_text_equal(by, "line"))
		return TD_STEP_LINE;
	if (td_text_equal(by, "own-line"))
		return TD_STEP_OWN_LINE;
	if (td_text_equal(by, "over"))
		return TD_STEP_OVER;
	return td_text_equal(by, "out") ? TD_STEP_OUT : TD_STEP_INSTRUCTION;
}

static struct td_error *answer_step(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	bool is_backward = td_text_equal(td_get_string(query->args, "direction"), "backward");
	uint64_t from =
		td_thread_index(&thread, td_get_i64(query->args, "from", is_backward ? -1 : 0));
	struct td_stop stop;
	TD_TRY(td_step(&thread, from, read_unit(td_get_string(query->args, "by")),
		       is_backward ? TD_BACKWARD : TD_FORWARD, &stop));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64_if(&json, "index", stop.index != TD_OUTSIDE, stop.index);
	td_json_bool(&json, "complete", stop.is_complete);
	td_json_bool(&json, "lineless", stop.found_no_line);
	td_json_string(&json, "caveat", td_omissions_caveat(stop.omissions));
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "from", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "direction", TD_ENUM, .choices = TD_CHOICES("forward", "backward") },
	{ "by", TD_ENUM, .choices = TD_CHOICES("instruction", "line", "own-line", "over", "out") },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_step_question = {
	.path = "/v1/traces/{id}/threads/{tid}/step",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_step,
};
