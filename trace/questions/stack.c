// The call stack at one instruction.
#include "trace/questions/questions.h"
#include "trace/replay/backtrace.h"

#define DEFAULT_LIMIT 1000

struct td_error *td_query_stack(const struct td_query *query)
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
