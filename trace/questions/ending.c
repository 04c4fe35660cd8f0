// How the run ended.
#include "trace/replay/outcome/ending.h"
#include "trace/questions/lines.h"
#include "trace/questions/query.h"
#include "trace/questions/stack.h"

static void write_other(const struct td_wait *wait, struct td_json *json)
{
	td_json_begin_object(json, NULL);
	td_json_u64(json, "tid", wait->at.thread.tid);
	td_json_u64_if(json, "goroutine", wait->goroutine, wait->goroutine_id);
	td_json_u64(json, "count", wait->count);
	td_backtrace_write_frame(td_moment_frame(&wait->at), json, "frame");
	td_json_string(json, "callee", wait->callee);
	td_json_string(json, "waitsFor", td_wait_kind_name(wait->kind));
	td_json_end_object(json);
}

static struct td_error *answer_ending(const struct td_query *query)
{
	TD_CLEANUP(td_ending_deinit) struct td_ending ending = { 0 };
	TD_TRY(td_ending_read(query->trace, &ending));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "tid", ending.thread.tid);
	td_backtrace_write_stack(&ending.stack, &json, "stack");
	td_last_lines_write(&ending.lines, &json, "lines");
	td_json_begin_array(&json, "otherThreads");
	td_vec_each (other, &ending.others)
		write_other(*other, &json);
	td_json_end_array(&json);
	td_json_u64(&json, "threads", ending.waits.threads);
	td_json_u64(&json, "examinedThreads", ending.waits.examined_threads);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_ending_question = {
	.path = "/v1/traces/{id}/ending",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_ending,
	.admits_uploaders = true,
};
