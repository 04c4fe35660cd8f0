// Blobs are read outside transactions, so that a long check holds up neither the daemon's
// checkpoints nor its freeing of space.
#include "store/admin/fsck.h"

#include <stdarg.h>
#include <stdio.h>

#include "store/admin/offline.h"
#include "store/catalog/garbage.h"
#include "store/catalog/import.h"
#include "store/catalog/indexes.h"
#include "store/catalog/references.h"
#include "store/repository/reserve.h"

#define BATCH 256

struct check {
	const struct td_fsck_options *options;
	struct td_db *db;
	struct td_blobs *blobs;
	struct td_fsck_totals totals;
	bool may_repair;
};

static TD_PRINTF(3) void report(struct check *check, bool is_detail, const char *format, ...)
{
	char line[1024];
	va_list values;
	va_start(values, format);
	vsnprintf(line, sizeof(line), format, values);
	va_end(values);
	check->totals.faults += !is_detail;
	check->options->report(line, is_detail);
}

// Each use that a trace has for a blob, as "u".
#define USES                                                                         \
	"(SELECT trace, description AS digest, 'description' AS role FROM traces"    \
	" UNION ALL SELECT trace, index_file, 'index' FROM traces"                   \
	" UNION ALL SELECT trace, file, 'PT stream' FROM streams"                    \
	" UNION ALL SELECT trace, file, 'module ' || system_path FROM trace_modules" \
	" UNION ALL SELECT trace, debug_file, 'debug file of ' || system_path"       \
	" FROM trace_modules) u"

// Each gives the fault, and the id and name of the trace that it touches, or NULL.
// NOLINTBEGIN(bugprone-suspicious-missing-comma)
static const char *const broken_rules[] = {
	"SELECT 'no reference keeps the ' || role || ', the blob ' || digest, id, name FROM " USES
	" JOIN traces t ON t.trace = u.trace WHERE digest IS NOT NULL AND NOT EXISTS"
	" (SELECT 1 FROM trace_blobs r WHERE r.trace = u.trace AND r.digest = u.digest)",

	"SELECT 'the catalog does not list the blob ' || digest, id, name FROM trace_blobs r"
	" JOIN traces t ON t.trace = r.trace"
	" WHERE NOT EXISTS (SELECT 1 FROM blobs b WHERE b.digest = r.digest)",

	"SELECT 'the catalog does not list the blob ' || digest || ' of the build id ' || build_id,"
	" NULL, NULL FROM module_files m"
	" WHERE NOT EXISTS (SELECT 1 FROM blobs b WHERE b.digest = m.digest)",

	"SELECT 'a trace has no index, and no job to make one', id, name FROM traces t"
	" WHERE state <> 'failed' AND index_file IS NULL"
	" AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.trace = t.trace)",
};
// NOLINTEND(bugprone-suspicious-missing-comma)

static struct td_error *check_references(struct check *check)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(check->db, TD_TX_READ);
	td_catalog_require_no_import(&tx);
	check->totals.traces = (uint64_t)td_sql_run(&tx, "SELECT COUNT(*) FROM traces");
	for (size_t i = 0; i < TD_COUNT(broken_rules); i++)
		td_sql_each(row, &tx, broken_rules[i])
		{
			report(check, false, "%s", td_row_text(&row, 0));
			if (!td_row_is_null(&row, 1))
				report(check, true, "trace %s (%s)", td_row_text(&row, 1),
				       td_row_text(&row, 2));
		}
	return td_tx_commit(&tx);
}

static void report_users(struct check *check, struct td_tx *tx, const char *digest)
{
	td_sql_each(
		row, tx,
		"SELECT id, name, CASE WHEN index_file = $1 THEN 'index'"
		" WHEN description = $1 THEN 'description' ELSE COALESCE("
		" (SELECT MIN('PT stream') FROM streams s WHERE s.trace = t.trace AND file = $1),"
		" (SELECT MIN('module ' || system_path) FROM trace_modules m"
		"  WHERE m.trace = t.trace AND $1 IN (file, debug_file)), 'uploaded file') END "
		"FROM trace_blobs r JOIN traces t ON t.trace = r.trace WHERE digest = $1 "
		"ORDER BY t.trace",
		td_sql_text(digest))
		report(check, true, "trace %s (%s): its %s", td_row_text(&row, 0),
		       td_row_text(&row, 1), td_row_text(&row, 2));
	td_sql_each(row, tx, "SELECT build_id FROM module_files WHERE digest = $1",
		    td_sql_text(digest))
		report(check, true, "the module with the build id %s", td_row_text(&row, 0));
}

// Gives a number that stands for one use of the blob and for no later one, or 0 if it has none.
static int64_t find_use(struct td_tx *tx, const struct td_digest *digest)
{
	return td_sql_run(
		tx,
		"SELECT COALESCE((SELECT MIN(trace) FROM trace_blobs WHERE digest = $1),"
		" (SELECT -1 - MAX(COALESCE(posting, 0)) FROM module_files WHERE digest = $1))",
		td_sql_text(digest->hex));
}

// Looks again. A delete cannot be the cause if the blob has the same use before and after.
static struct td_error *confirm_fault(struct check *check, const struct td_blob *blob,
				      bool *ret_is_index)
{
	TD_CLEANUP(td_error_freep) struct td_error *fault = NULL;
	for (int64_t before = 0;;) {
		TD_AUTO_TX struct td_tx tx = td_tx_begin(check->db, TD_TX_READ);
		int64_t use = find_use(&tx, &blob->digest);
		if (use && use == before) {
			report(check, false, "%s", fault->message);
			report_users(check, &tx, blob->digest.hex);
			*ret_is_index = td_catalog_find_indexed(&tx, &blob->digest);
		}
		TD_TRY(td_tx_commit(&tx));
		if (!use || use == before)
			return NULL;
		before = use;
		td_error_free(fault);
		fault = td_blob_verify(check->blobs, blob, -1);
		// An outage, or no room for a download, says nothing about the blob.
		if (!fault || fault->code == TD_UNAVAILABLE || fault->code == TD_NO_SPACE)
			return TD_TAKE(fault);
	}
}

// The file goes before its job can put it again, or the new index would be taken for stored
// already.
static struct td_error *drop_index(struct check *check, const struct td_digest *digest)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(check->db, TD_TX_WRITE);
	td_catalog_drop_index(&tx, digest);
	if (td_catalog_is_used(&tx, digest) || td_catalog_is_held(&tx, digest)) {
		report(check, true, "not repaired: an upload has the same file");
		return NULL;
	}
	struct td_removal removal = { check->blobs };
	td_removal_add(&removal, &tx, digest);
	TD_TRY(td_removal_commit(&removal, &tx));
	report(check, true, "repaired: the index is queued for rebuilding");
	check->totals.repaired++;
	return NULL;
}

static struct td_error *check_blob(struct check *check, const struct td_blob *blob)
{
	check->totals.blobs++;
	check->totals.bytes += td_blob_stored_bytes(blob);
	TD_CLEANUP(td_error_freep) struct td_error *doubt = td_blob_verify(check->blobs, blob, -1);
	if (!doubt)
		return NULL;
	bool is_index = false;
	TD_TRY(confirm_fault(check, blob, &is_index));
	check->totals.rebuildable += is_index;
	return is_index && check->may_repair ? drop_index(check, &blob->digest) : NULL;
}

static struct td_error *check_blobs(struct check *check)
{
	struct td_blob batch[BATCH];
	for (struct td_digest after = { 0 };; after = batch[BATCH - 1].digest) {
		TD_AUTO_TX struct td_tx tx = td_tx_begin(check->db, TD_TX_READ);
		size_t count = td_catalog_read_used(&tx, after, batch, BATCH);
		TD_TRY(td_tx_commit(&tx));
		for (size_t i = 0; i < count; i++)
			TD_TRY(check_blob(check, &batch[i]));
		if (count < BATCH)
			return NULL;
	}
}

static struct td_error *check_stray(void *context, const struct td_blob *blob)
{
	struct check *check = context;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(check->db, TD_TX_READ);
	bool is_wanted =
		td_catalog_is_used(&tx, &blob->digest) || td_catalog_is_held(&tx, &blob->digest);
	// As a dump from before the first upload is.
	bool is_blank = td_sql_run(&tx, "SELECT 1 FROM counters WHERE name = 'traces' AND value = 0"
					" AND NOT EXISTS (SELECT 1 FROM blobs)");
	TD_TRY(td_tx_commit(&tx));
	if (is_wanted)
		return NULL;
	if (is_blank)
		return td_error_new(
			TD_INVALID,
			"there are blobs, but the catalog has never had a trace: restore it from a backup");
	check->totals.strays++;
	check->totals.stray_bytes += blob->size_bytes;
	if (!check->may_repair)
		return NULL;
	// The collector looks again, inside its own transaction.
	tx = td_tx_begin(check->db, TD_TX_LAZY);
	td_catalog_discard_copy(&tx, blob);
	check->totals.strays_removed++;
	return td_tx_commit(&tx);
}

static struct td_error *check_files(struct check *check)
{
	TD_TRY(check_blobs(check));
	TD_TRY(check->blobs->list(check->blobs, check_stray, check));
	return check->may_repair ? td_catalog_collect(check->db, check->blobs) : NULL;
}

struct td_error *td_fsck(const struct td_fsck_options *options, struct td_fsck_totals *ret)
{
	TD_CLEANUP(td_offline_closep) struct td_offline *folder = NULL;
	TD_TRY(td_offline_open(&options->location, TD_OFFLINE_WITH_BLOBS, &folder));
	struct check check = { options, folder->db, folder->blobs };
	TD_CLEANUP(td_error_freep) struct td_error *damage = td_db_check(check.db);
	if (damage)
		report(&check, false, "%s", damage->message);
	TD_TRY(check_references(&check));
	// By the word of a damaged catalog, a user's file could pass for a stray.
	check.may_repair = options->repairs && !check.totals.faults;
	if (options->repairs && !check.may_repair)
		report(&check, true, "nothing is repaired while the catalog has faults");
	bool has_reserve = check.may_repair && td_reserve_release(folder->folder_fd);
	struct td_error *err = check_files(&check);
	if (has_reserve)
		td_reserve_fill(folder->folder_fd);
	TD_TRY(err);
	*ret = check.totals;
	return NULL;
}
