// tracedepot explain
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/explanation.h"
#include "service/output/print.h"

static struct td_error *explain(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_remote_trace_close) struct td_remote_trace remote = { 0 };
	TD_TRY(td_remote_trace_open(arguments, arguments->operands.items[0], &remote));
	TD_AUTO_WRITER struct td_writer suffix = { 0 };
	td_write_text(&suffix, "/explanation?wait=true");
	for (size_t i = 0; td_option_item(arguments, "against", i); i++) {
		TD_AUTO_FREE char *id = NULL;
		TD_TRY(td_remote_find_other(arguments, &remote,
					    td_option_item(arguments, "against", i), &id));
		td_target_add(&suffix, "against", id);
	}
	TD_TRY(td_writer_finish(&suffix));
	TD_AUTO_JSON struct json_object *explanation = NULL;
	TD_TRY(td_remote_get(remote.client, remote.id, suffix.data, &explanation));
	if (!td_option_flag(arguments, "json"))
		return td_explanation_print(explanation, remote.client, remote.id, true, stdout);
	td_print_json(explanation);
	return NULL;
}

static const struct td_option options[] = {
	{ "against", "TRACE", "a passing run to go by, in place of the server's choice",
	  TD_OPTION_LIST },
	{ "json", NULL, "print the explanation as the API gives it", TD_OPTION_FLAG },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_explain_command = {
	.name = "explain",
	.operands = "TRACE",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Say what failed, and which lines most likely caused it",
	.details =
		"TRACE is an id, the start of one, or a URL. It waits until the trace is indexed.\n",
	.options = options,
	.run = explain,
};
