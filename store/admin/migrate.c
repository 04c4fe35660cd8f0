// The blobs go first, and the cluster shows nothing until all of them are there.
#include "store/admin/migrate.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "store/admin/offline.h"
#include "store/catalog/garbage.h"
#include "store/catalog/import.h"
#include "store/catalog/references.h"
#include "store/common/disk.h"
#include "store/repository/layout.h"

#define BATCH 64
#define PROGRESS_PERIOD_MS 10000

struct migration {
	struct td_offline *source;
	int lock_fd, spool_fd; // the source's
	struct td_db *db;
	struct td_blobs *blobs;
	struct td_import import;
	enum td_import_state state;
	struct td_migrate_totals totals;
};

static void migration_deinit(struct migration *migration)
{
	if (migration->blobs)
		migration->blobs->close(migration->blobs);
	td_db_close(migration->db);
	if (migration->spool_fd >= 0)
		td_error_free(td_disk_empty_folder(migration->spool_fd, "."));
	td_closep(&migration->spool_fd);
	td_offline_closep(&migration->source);
	td_closep(&migration->lock_fd);
}

// Never 0.
static int64_t number_of(struct td_digest digest)
{
	digest.hex[15] = '\0';
	return 1 + strtoll(digest.hex, NULL, 16);
}

static struct td_error *open_source(struct migration *migration, const char *path)
{
	TD_TRY(td_offline_open(&(struct td_location){ path }, TD_OFFLINE_WITH_BLOBS,
			       &migration->source));
	const struct td_offline *source = migration->source;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_layout_lock(source->folder_fd, &migration->lock_fd);
	if (err && err->code == TD_CONFLICT)
		return td_error_new(
			TD_CONFLICT,
			"another tracedepot is using '%s': stop it first, or the uploads that it takes would be left behind",
			path);
	TD_TRY(TD_TAKE(err));
	TD_TRY(td_db_check(source->db));
	TD_TRY(td_layout_open_spool(source->folder_fd, &migration->spool_fd));

	struct td_digest fresh;
	TD_TRY(td_random_hex(sizeof(fresh.hex) / 2, fresh.hex));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(source->db, TD_TX_WRITE);
	migration->import.source = td_catalog_identify(&tx, number_of(fresh));
	return td_tx_commit(&tx);
}

enum step { INSPECT, BEGIN, FINISH };

static struct td_error *take_step(struct migration *migration, enum step step)
{
	TD_AUTO_TX struct td_tx source = td_tx_begin(migration->source->db, TD_TX_READ);
	TD_AUTO_TX struct td_tx target = td_tx_begin(migration->db, TD_TX_WRITE);
	migration->state = td_import_inspect(&migration->import, &source, &target);
	if (step == BEGIN && migration->state == TD_IMPORT_NEW)
		td_import_begin(&migration->import, &target);
	if (step == FINISH && migration->state == TD_IMPORT_NEW)
		return td_error_new(TD_CONFLICT, "the cluster's catalog was emptied meanwhile");
	if (step == FINISH && migration->state == TD_IMPORT_BEGUN) {
		td_import_finish(&migration->import, &source, &target);
		migration->totals.traces =
			(uint64_t)td_sql_run(&source, "SELECT COUNT(*) FROM traces");
	}
	TD_TRY(td_tx_commit(&source));
	return td_tx_commit(&target);
}

// Each repository would take the other's blobs for strays, or free those that they share.
static struct td_error *refuse_blob(void *context, const struct td_blob *blob)
{
	(void)context;
	(void)blob;
	return td_error_new(
		TD_CONFLICT,
		"--blobs already holds the blobs of some repository: give an empty bucket or prefix");
}

// Keeps those that no earlier run has copied, and readies them to be put.
static struct td_error *drop_copied(struct td_db *db, struct td_blob *list, size_t *count)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	for (size_t i = *count; i--;)
		if (td_catalog_is_held(&tx, &list[i].digest))
			list[i] = list[--*count];
	if (!td_catalog_prepare_put(&tx, list, *count))
		return td_error_new(TD_UNAVAILABLE,
				    "the cluster is still removing blobs; try again in a minute");
	return td_tx_commit(&tx);
}

static struct td_error *copy_batch(struct migration *migration, struct td_blob *list, size_t count)
{
	migration->totals.blobs += count;
	TD_TRY(drop_copied(migration->db, list, &count));
	for (const struct td_blob *blob = list; blob < list + count; blob++) {
		struct td_error *err =
			td_blob_link(migration->source->blobs, blob, migration->spool_fd);
		if (err && (err->code == TD_INVALID || err->code == TD_NOT_FOUND))
			err = td_error_wrap(err, "the folder is damaged, so run 'tracedepot fsck'");
		TD_TRY(err);
		migration->totals.new_blobs++;
		migration->totals.new_bytes += td_blob_stored_bytes(blob);
	}
	TD_TRY(migration->blobs->put(migration->blobs, migration->spool_fd, list, count));
	TD_TRY(td_disk_empty_folder(migration->spool_fd, "."));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(migration->db, TD_TX_WRITE);
	td_catalog_hold(&tx, TD_IMPORT_HOLDER, list, count);
	return td_tx_commit(&tx);
}

static struct td_error *copy_blobs(struct migration *migration)
{
	uint64_t reported_ms = td_monotonic_ms();
	for (struct td_digest after = { 0 };;) {
		struct td_blob batch[BATCH];
		TD_AUTO_TX struct td_tx tx = td_tx_begin(migration->source->db, TD_TX_READ);
		size_t count = td_catalog_read_used(&tx, after, batch, BATCH);
		TD_TRY(td_tx_commit(&tx));
		if (!count)
			return NULL;
		after = batch[count - 1].digest;
		TD_TRY(copy_batch(migration, batch, count));
		if (td_monotonic_ms() - reported_ms < PROGRESS_PERIOD_MS)
			continue;
		reported_ms = td_monotonic_ms();
		// Digests are spread evenly over their 60 bits.
		td_log(TD_LOG_INFO, "copying blobs",
		       td_log_number("percent", (number_of(after) >> 40) * 100 >> 20));
	}
}

static struct td_error *fill_cluster(struct migration *migration,
				     const struct td_location *location)
{
	struct td_digest place;
	TD_TRY(td_hash_bytes(location->blobs_url, strlen(location->blobs_url), &place));
	migration->import.place = number_of(place);
	TD_TRY(td_layout_connect_catalog(location->catalog_url, TD_DB_COMMAND, &migration->db));
	TD_TRY(take_step(migration, INSPECT));
	TD_TRY(td_layout_connect_blobs(location->blobs_url, migration->db, -1, 0, &migration->blobs,
				       NULL));
	migration->totals.was_done = migration->state == TD_IMPORT_DONE;
	if (migration->totals.was_done)
		return NULL;
	if (migration->state == TD_IMPORT_NEW)
		TD_TRY(migration->blobs->list(migration->blobs, refuse_blob, NULL));
	TD_TRY(take_step(migration, BEGIN));
	TD_TRY(copy_blobs(migration));
	return take_step(migration, FINISH);
}

struct td_error *td_migrate(const struct td_location *location, struct td_migrate_totals *ret)
{
	TD_CLEANUP(migration_deinit) struct migration migration = { .lock_fd = -1, .spool_fd = -1 };
	TD_TRY(open_source(&migration, location->data_path));
	struct td_error *err = fill_cluster(&migration, location);
	TD_TRY(td_error_wrap(err, "cannot migrate '%s'", location->data_path));
	*ret = migration.totals;
	return NULL;
}
