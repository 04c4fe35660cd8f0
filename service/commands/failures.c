// tracedepot failures
#include "service/client/pages.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/rows.h"

static struct td_error *list_failures(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_client_freep) struct td_client *client = NULL;
	TD_TRY(td_remote_open(arguments, &client));
	TD_AUTO_PAGES struct td_pages pages = { client, "failures", td_pages_limit(arguments) };
	td_write_text(&pages.target, "/v1/failures");
	td_target_add(&pages.target, "signature",
		      arguments->operands.count ? arguments->operands.items[0] : NULL);
	td_target_add(&pages.target, "flaky", td_option_flag(arguments, "flaky") ? "true" : NULL);
	td_pages_filter(&pages, arguments, "tag");
	return td_pages_print(&pages, arguments, td_rows_print_failure);
}

static const struct td_option options[] = {
	{ "tag", "KEY[:VALUE]", "count only runs with this tag", TD_OPTION_LIST, .letter = 't' },
	{ "flaky", NULL, "only those that come and go on the same code", TD_OPTION_FLAG },
	TD_PAGES_OPTIONS("failure"),
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_failures_command = {
	.name = "failures",
	.operands = "[SIGNATURE]",
	.max_operands = 1,
	.summary = "List failures across builds, the last seen first",
	.details =
		"Each begins with its signature, which survives moved lines and rebuilds. Times are in UTC.\n"
		"'tracedepot list --signature SIGNATURE' lists all of its traces.\n",
	.options = options,
	.run = list_failures,
};
