// The call stack at one instruction.
#include "trace/questions/query.h"
#include "trace/replay/backtrace.h"

#define DEFAULT_LIMIT 1000

static struct td_error *answer_stack(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_trace_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	uint64_t at = td_thread_index(&thread, td_get_i64(query->args, "at", -1));
	at -= at && at == thread.instructions;
	TD_CLEANUP(td_backtrace_deinit)
	struct td_backtrace backtrace = { td_get_u64(query->args, "skip", 0),
					  td_get_u64(query->args, "limit", DEFAULT_LIMIT) };
	TD_TRY(td_backtrace_at(&thread, at, &backtrace));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64_if(&json, "at", thread.instructions, at);
	td_json_u64(&json, "depth", backtrace.depth);
	td_json_bool(&json, "complete", backtrace.is_complete);
	td_backtrace_write(&backtrace, &json, "frames");
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "limit", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	{ "skip", TD_INTEGER, 0, INT64_MAX },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_stack_question = {
	.path = "/v1/traces/{id}/threads/{tid}/stack",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_stack,
	.admits_uploaders = true,
};
