// tracedepot show
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/print.h"
#include "service/output/summary.h"

static struct td_error *show(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_remote_trace_close) struct td_remote_trace remote = { 0 };
	TD_TRY(td_remote_trace_open(arguments, arguments->operands.items[0], &remote));
	TD_AUTO_JSON struct json_object *trace = NULL;
	TD_TRY(td_remote_get(remote.client, remote.id,
			     td_option_flag(arguments, "wait") ? "?wait=true" : "", &trace));
	if (!td_option_flag(arguments, "json"))
		return td_summary_print(remote.client, trace, stdout);
	td_print_json(trace);
	return NULL;
}

static const struct td_option options[] = {
	{ "wait", NULL, "wait until it is indexed", TD_OPTION_FLAG, .letter = 'w' },
	{ "json", NULL, "print the trace as the API gives it", TD_OPTION_FLAG },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_show_command = {
	.name = "show",
	.operands = "TRACE",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Describe a trace: how it ended, its last stack and lines",
	.details = "TRACE is an id, the start of one, or a URL.\n",
	.options = options,
	.run = show,
};
