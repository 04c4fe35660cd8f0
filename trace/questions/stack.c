// The call stack at one instruction.
#include "trace/questions/stack.h"

#include "trace/questions/arguments.h"

#define DEFAULT_LIMIT 1000

void td_backtrace_write_members(const struct td_backtrace_frame *frame, struct td_json *json)
{
	td_json_string(json, "function", frame->function);
	td_json_string(json, "module", frame->module);
	td_json_address(json, "address", frame->address);
	td_json_address(json, "moduleAddress", frame->offset);
	td_json_address(json, "entry", frame->entry);
	td_json_string(json, "file", frame->file);
	td_json_u64_if(json, "line", frame->line, frame->line);
	td_json_bool(json, "own", frame->is_own);
	td_json_bool(json, "inlined", frame->is_inlined);
	td_json_bool(json, "handler", frame->is_handler);
	td_json_u64_if(json, "enteredAt", frame->has_entry, frame->entered_at);
	td_json_u64(json, "leftAt", frame->left_at);
}

void td_backtrace_write_frame(const struct td_backtrace_frame *frame, struct td_json *json,
			      const char *key)
{
	td_json_begin_object(json, key);
	td_backtrace_write_members(frame, json);
	td_json_end_object(json);
}

void td_backtrace_write(const struct td_backtrace *backtrace, struct td_json *json, const char *key)
{
	td_json_begin_array(json, key);
	td_vec_each (frame, &backtrace->frames)
		td_backtrace_write_frame(frame, json, NULL);
	td_json_end_array(json);
}

void td_backtrace_write_stack(const struct td_backtrace *backtrace, struct td_json *json,
			      const char *key)
{
	td_json_begin_object(json, key);
	td_json_u64_if(json, "at", backtrace->at != TD_OUTSIDE, backtrace->at);
	td_json_u64(json, "depth", backtrace->depth);
	td_json_bool(json, "complete", backtrace->is_complete);
	td_backtrace_write(backtrace, json, "frames");
	td_json_end_object(json);
}

static struct td_error *answer_stack(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	uint64_t at = td_thread_index(&thread, td_get_i64(query->args, "at", -1));
	TD_CLEANUP(td_backtrace_deinit)
	struct td_backtrace backtrace = { td_get_u64(query->args, "skip", 0),
					  td_get_u64(query->args, "limit", DEFAULT_LIMIT) };
	TD_TRY(td_backtrace_at(&thread, td_thread_clamp(&thread, at), &backtrace));
	td_backtrace_write_stack(&backtrace, &(struct td_json){ query->out }, NULL);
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
