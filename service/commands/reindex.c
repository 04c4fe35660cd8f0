// tracedepot reindex
#include "base/text.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/print.h"

static struct td_error *reindex_one(const struct td_arguments *arguments, const char *reference)
{
	TD_CLEANUP(td_remote_trace_close) struct td_remote_trace remote = { 0 };
	TD_TRY(td_remote_trace_open(arguments, reference, &remote));
	TD_AUTO_FREE char *target = NULL;
	TD_TRY_ALLOC(target, td_format(TD_TRACES_PATH "/%s/reindex", remote.id));
	TD_AUTO_JSON struct json_object *trace = NULL;
	TD_TRY(td_client_json(remote.client,
			      &(struct td_call){ .target = target, .method = "POST" }, &trace));
	if (!td_option_flag(arguments, "wait")) {
		td_print(stdout, "queued %s", remote.id);
		return NULL;
	}
	while (td_get_bool(trace, "indexing", false)) {
		json_object_put(TD_TAKE(trace));
		TD_TRY(td_remote_get(remote.client, remote.id, "?wait=true", &trace));
	}
	const char *failure = td_get_string(trace, "failure");
	if (failure)
		return td_error_new(TD_CONFLICT, "the trace %s cannot be read in full: %s",
				    remote.id, failure);
	td_print(stdout, "indexed %s", remote.id);
	return NULL;
}

static struct td_error *reindex(const struct td_arguments *arguments)
{
	td_vec_each (reference, &arguments->operands)
		TD_TRY(reindex_one(arguments, *reference));
	return NULL;
}

static const struct td_option options[] = {
	{ "wait", NULL, "wait for each, and stop at the first that fails", TD_OPTION_FLAG,
	  .letter = 'w' },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_reindex_command = {
	.name = "reindex",
	.operands = "TRACE...",
	.min_operands = 1,
	.max_operands = SIZE_MAX,
	.summary = "Index traces again, such as those that failed",
	.details =
		"TRACE is an id, the start of one, or a URL. Remove the cause of a failure first: for\n"
		"example, start the server with a longer --index-timeout.\n",
	.options = options,
	.run = reindex,
};
