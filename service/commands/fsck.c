// tracedepot fsck
#include "store/admin/fsck.h"

#include <inttypes.h>

#include "service/commands/commands.h"
#include "service/location.h"
#include "service/output/print.h"

static void print_finding(const char *line, bool is_detail)
{
	td_print(stdout, "%s%s", is_detail ? "  " : "fault: ", line);
}

static struct td_error *fsck(const struct td_arguments *arguments)
{
	struct td_fsck_options options = { .repairs = td_option_flag(arguments, "repair"),
					   .report = print_finding };
	TD_TRY(td_option_location_with_blobs(arguments, &options.location));
	struct td_fsck_totals totals;
	TD_TRY(td_fsck(&options, &totals));
	if (totals.strays)
		td_print(stdout, "stray blobs: %" PRIu64 " (%" PRIu64 " bytes), %s", totals.strays,
			 totals.stray_bytes, totals.strays_removed ? "freed" : "which is no fault");
	td_print(stdout,
		 "traces: %" PRIu64 ", blobs: %" PRIu64 " (%" PRIu64 " bytes), faults: %" PRIu64
		 ", repaired: %" PRIu64,
		 totals.traces, totals.blobs, totals.bytes, totals.faults, totals.repaired);
	if (totals.faults == totals.repaired)
		return NULL;
	return td_error_new(
		TD_INVALID, "'%s' is damaged: %s",
		options.location.catalog_url ? "the cluster" : options.location.data_path,
		totals.rebuildable == totals.faults && !options.repairs ?
			"only indexes are lost, so run this again with --repair" :
			"restore it from a backup, or delete the traces that are named");
}

static const struct td_option options[] = {
	{ "data", "DIR", "the data folder", .fallback = "data", .letter = 'd' },
	TD_CATALOG_OPTION,
	TD_BLOBS_OPTION,
	{ "repair", NULL, "queue damaged indexes for rebuilding, and free stray blobs",
	  TD_OPTION_FLAG },
	{ 0 },
};

const struct td_command td_fsck_command = {
	.name = "fsck",
	.summary = "Check a data folder, a backup or a cluster",
	.details =
		"Checks the catalog, every reference, and the size and hash of every blob, and names\n"
		"the traces that each fault touches. The daemon may be running. The exit status is 0\n"
		"if no fault is left.\n",
	.options = options,
	.run = fsck,
};
