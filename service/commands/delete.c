// tracedepot delete
#include "base/text.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/print.h"

static struct td_error *delete_one(const struct td_remote_trace *trace)
{
	TD_AUTO_FREE char *target = NULL;
	TD_TRY_ALLOC(target, td_format(TD_TRACES_PATH "/%s", trace->id));
	TD_AUTO_WRITER struct td_writer reply = { 0 };
	TD_TRY(td_client_call(trace->client,
			      &(struct td_call){ .target = target, .method = "DELETE" }, &reply));
	return reply.size ? td_client_not_tracedepot(trace->client, TD_INVALID, "a page") : NULL;
}

static struct td_error *delete_all(const struct td_arguments *arguments)
{
	// So that a mistyped line deletes nothing.
	td_vec_each (reference, &arguments->operands) {
		TD_CLEANUP(td_remote_trace_close) struct td_remote_trace trace = { 0 };
		TD_TRY(td_remote_trace_open(arguments, *reference, &trace));
		TD_AUTO_JSON struct json_object *found = NULL;
		TD_TRY(td_remote_get(trace.client, trace.id, "", &found));
	}
	td_vec_each (reference, &arguments->operands) {
		TD_CLEANUP(td_remote_trace_close) struct td_remote_trace trace = { 0 };
		TD_TRY(td_remote_trace_open(arguments, *reference, &trace));
		TD_CLEANUP(td_error_freep) struct td_error *err = delete_one(&trace);
		if (!err)
			td_print(stdout, "deleted %s", trace.id);
		else if (err->code != TD_NOT_FOUND) // else it was named twice, or has just gone
			return TD_TAKE(err);
	}
	return NULL;
}

static const struct td_option options[] = {
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_delete_command = {
	.name = "delete",
	.operands = "TRACE...",
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.summary = "Delete traces for good",
	.details = "TRACE is an id or a URL. If one of them is not found, none is deleted.\n",
	.options = options,
	.run = delete_all,
};
