// The threads that a debugger sees at one moment.
#include "trace/questions/debugger/moment.h"

static struct td_error *write_thread(struct td_json *json, const struct td_debuggee *debuggee,
				     const struct td_program_thread *strand)
{
	struct td_standing standing;
	bool is_alive = false;
	TD_TRY(td_debuggee_standing(debuggee, strand, &standing));
	TD_TRY(td_debuggee_is_alive(debuggee, strand, standing, &is_alive));
	if (!is_alive)
		return NULL;
	TD_AUTO_FREE char *name = NULL;
	TD_TRY(td_thread_name(&strand->thread, &name));
	td_json_begin_object(json, NULL);
	td_json_u64(json, "tid", strand->thread.tid);
	td_json_string(json, "name", name);
	td_json_u64(json, "index", TD_MIN(standing.index, strand->end - 1));
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_threads(const struct td_query *query)
{
	TD_CLEANUP(td_asked_debuggee_deinit) struct td_asked_debuggee asked = { 0 };
	TD_TRY(td_read_debuggee(query, &asked));
	const struct td_debuggee *debuggee = &asked.debuggee;
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	TD_TRY(td_json_moment(&json, &asked.moment));
	td_json_u64(&json, "pid", debuggee->leader->thread.pid);
	td_json_u64(&json, "tid", td_vec_last(&asked.moment)->tid);
	td_json_u64(&json, "index", td_vec_last(&asked.moment)->index);
	td_json_wide(&json, "execTsc", debuggee->from_tsc);
	td_json_u64(&json, "endTid", debuggee->last->thread.tid);
	td_json_u64(&json, "endIndex", debuggee->last->end - 1);
	td_json_bool(&json, "ended", td_debuggee_has_ended(debuggee));
	td_json_bool(&json, "timed", debuggee->is_timed);
	td_json_begin_array(&json, "threads");
	td_vec_each (strand, &debuggee->strands)
		TD_TRY(write_thread(&json, debuggee, strand));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "moment", TD_STRING },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_debugger_threads_question = {
	.path = "/v1/traces/{id}/debugger/threads",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_threads,
};
