// tracedepot delete
#include "base/text.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/print.h"

static struct td_error *delete_one(const struct td_arguments *arguments, const char *reference)
{
	TD_CLEANUP(td_remote_trace_close) struct td_remote_trace trace = { 0 };
	TD_TRY(td_remote_trace_open(arguments, reference, &trace));
	TD_AUTO_FREE char *target = NULL;
	TD_TRY_ALLOC(
		target,
		td_format(TD_TRACES_PATH "/%s%s", trace.id,
			  td_option_flag(arguments, "even-if-pinned") ? "?evenIfPinned=true" : ""));
	TD_AUTO_WRITER struct td_writer reply = { 0 };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_client_call(
		trace.client, &(struct td_call){ .target = target, .method = "DELETE" }, &reply);
	if (err) // if it is not found, it was named twice, or has just gone
		return err->code == TD_NOT_FOUND ? NULL : TD_TAKE(err);
	if (reply.size)
		return td_client_not_tracedepot(trace.client, TD_INVALID, "a page");
	td_print(stdout, "deleted %s", trace.id);
	return NULL;
}

static struct td_error *delete_all(const struct td_arguments *arguments)
{
	// So that a mistyped line deletes nothing, all are looked up, and the pinned ones, which
	// the server may refuse, come first.
	TD_AUTO_VEC TD_VEC(bool) is_pinned = { 0 };
	td_vec_each (reference, &arguments->operands) {
		TD_CLEANUP(td_remote_trace_close) struct td_remote_trace trace = { 0 };
		TD_TRY(td_remote_trace_open(arguments, *reference, &trace));
		TD_AUTO_JSON struct json_object *found = NULL;
		TD_TRY(td_remote_get(trace.client, trace.id, "", &found));
		TD_TRY(td_vec_push(&is_pinned, td_get_bool(found, "pinned", false)));
	}
	for (size_t i = 0; i < is_pinned.count; i++)
		if (is_pinned.items[i])
			TD_TRY(delete_one(arguments, arguments->operands.items[i]));
	for (size_t i = 0; i < is_pinned.count; i++)
		if (!is_pinned.items[i])
			TD_TRY(delete_one(arguments, arguments->operands.items[i]));
	return NULL;
}

static const struct td_option options[] = {
	{ "even-if-pinned", NULL, "delete pinned traces too", TD_OPTION_FLAG },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_delete_command = {
	.name = "delete",
	.operands = "TRACE...",
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.summary = "Delete traces for good",
	.details =
		"TRACE is an id or a URL. If one of them is pinned or not found, none is deleted.\n",
	.options = options,
	.run = delete_all,
};
