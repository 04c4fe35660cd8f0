// tracedepot list
#include "service/client/pages.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/rows.h"

static struct td_error *list(const struct td_arguments *arguments)
{
	static const char *const filters[] = { "module",  "function",  "state",
					       "outcome", "signature", "tag" };
	TD_CLEANUP(td_client_freep) struct td_client *client = NULL;
	TD_TRY(td_remote_open(arguments, &client));
	TD_AUTO_PAGES struct td_pages pages = { client, "traces", td_pages_limit(arguments) };
	td_write_text(&pages.target, TD_TRACES_PATH);
	td_target_add(&pages.target, "q",
		      arguments->operands.count ? arguments->operands.items[0] : NULL);
	for (size_t i = 0; i < TD_COUNT(filters); i++)
		td_pages_filter(&pages, arguments, filters[i]);
	return td_pages_print(&pages, arguments, td_rows_print_trace);
}

static const struct td_option options[] = {
	{ "tag", "KEY[:VALUE]", "only those with this tag", TD_OPTION_LIST, .letter = 't' },
	{ "module", "MODULE", "only those that map a module of this name, path or build id" },
	{ "function", "NAME", "only those in which this function was seen to run" },
	{ "state", "STATE", "only those that are indexing, ready, needs-module or failed" },
	{ "outcome", "OUTCOME", "only runs with this outcome: passed, failed or unknown" },
	{ "signature", "HEX", "only those with this failure, as 'failures' lists it" },
	TD_PAGES_OPTIONS("trace"),
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_list_command = {
	.name = "list",
	.operands = "[TEXT]",
	.max_operands = 1,
	.summary = "List traces, newest first",
	.details = "TEXT keeps those that have it in their id, name or tags.\n",
	.options = options,
	.run = list,
};
