// tracedepot backup
#include "store/admin/backup.h"

#include <inttypes.h>

#include "service/commands/commands.h"
#include "service/output/print.h"

static struct td_error *backup(const struct td_arguments *arguments)
{
	if (td_option_text(arguments, "catalog"))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"backup copies a data folder; for a cluster, use pg_dump, and turn on versioning or replication for the bucket");
	struct td_backup_options options = { td_option_text(arguments, "data"),
					     arguments->operands.items[0],
					     td_option_flag(arguments, "link") };
	struct td_backup_totals totals;
	TD_TRY(td_backup(&options, &totals));
	td_print(stdout,
		 "traces: %" PRIu64 ", blobs: %" PRIu64 ", new: %" PRIu64 " (%" PRIu64 " bytes)",
		 totals.traces, totals.blobs, totals.new_blobs, totals.new_bytes);
	if (totals.lost_indexes)
		td_print(
			stderr,
			"Damaged indexes, left out: %" PRIu64
			". A restore rebuilds them; to do so here, run 'tracedepot fsck --repair'.",
			totals.lost_indexes);
	return NULL;
}

static const struct td_option options[] = {
	{ "data", "DIR", "the data folder", .fallback = "data", .letter = 'd' },
	{ "catalog", "URL", "refused: a cluster is backed up with its services' own tools" },
	{ "link", NULL, "make hard links in place of copies, on the same file system",
	  TD_OPTION_FLAG },
	{ 0 },
};

const struct td_command td_backup_command = {
	.name = "backup",
	.operands = "DEST",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Copy a data folder, even while it is served",
	.details =
		"DEST is a new or empty folder, or an earlier backup, which is brought up to date.\n"
		"To restore it, run 'tracedepot serve --data DEST', on it or on a copy of it.\n",
	.options = options,
	.run = backup,
};
