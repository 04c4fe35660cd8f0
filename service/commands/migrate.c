// tracedepot migrate
#include "store/admin/migrate.h"

#include <inttypes.h>
#include <signal.h>

#include "service/commands/commands.h"
#include "service/location.h"
#include "service/output/print.h"

static struct td_error *migrate(const struct td_arguments *arguments)
{
	if (!td_option_text(arguments, "catalog") || !td_option_text(arguments, "blobs"))
		return td_error_new(TD_BAD_ARGUMENT,
				    "give the cluster to fill, with both --catalog and --blobs");
	struct td_location location;
	TD_TRY(td_option_location_with_blobs(arguments, &location));
	signal(SIGPIPE, SIG_IGN);
	struct td_migrate_totals totals;
	TD_TRY(td_migrate(&location, &totals));
	if (totals.was_done)
		td_print(stdout,
			 "'%s' has been migrated to this cluster already: nothing was copied",
			 location.data_path);
	else
		td_print(stdout,
			 "traces: %" PRIu64 ", blobs: %" PRIu64 ", new: %" PRIu64 " (%" PRIu64
			 " bytes)",
			 totals.traces, totals.blobs, totals.new_blobs, totals.new_bytes);
	return NULL;
}

static const struct td_option options[] = {
	{ "data", "DIR", "the data folder to copy", .fallback = "data", .letter = 'd' },
	TD_CATALOG_OPTION,
	TD_BLOBS_OPTION,
	{ 0 },
};

const struct td_command td_migrate_command = {
	.name = "migrate",
	.summary = "Copy a data folder into an empty cluster",
	.details =
		"Stop the folder's daemon first. Ids, tags, pins, tokens, modules and indexes stay as\n"
		"they are, and so does the folder. The cluster shows nothing until the copy is whole.\n"
		"After an interruption, run the same command again: it carries on.\n",
	.options = options,
	.run = migrate,
};
