// The catalog's snapshot waits in the target's spool until all the blobs that it names are there.
// Only after it has replaced the earlier one do that one's blobs go.
#include "store/admin/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "store/admin/heir.h"
#include "store/admin/offline.h"
#include "store/catalog/indexes.h"
#include "store/catalog/references.h"
#include "store/common/disk.h"
#include "store/repository/layout.h"

#define BATCH 256

struct backup {
	const struct td_backup_options *options;
	struct td_offline *source;
	char *path; // the target's, absolute
	int folder_fd, lock_fd, spool_fd;
	struct td_blobs *blobs;
	struct td_db *snapshot;
	struct td_backup_totals totals;
};

static void backup_deinit(struct backup *backup)
{
	td_db_close(backup->snapshot);
	if (backup->spool_fd >= 0)
		td_error_free(td_disk_empty_folder(backup->spool_fd, "."));
	if (backup->blobs)
		backup->blobs->close(backup->blobs);
	td_closep(&backup->spool_fd);
	td_closep(&backup->lock_fd);
	td_closep(&backup->folder_fd);
	free(backup->path);
	td_offline_closep(&backup->source);
}

// The mark is a symbolic link because one of those is made whole or not at all.
static struct td_error *claim_target(const struct backup *backup)
{
	const char *source = backup->source->path;
	char earlier[PATH_MAX] = { 0 };
	if (readlinkat(backup->folder_fd, TD_BACKUP_NAME, earlier, sizeof(earlier) - 1) > 0) {
		if (td_starts_with(earlier, "of ") && td_text_equal(earlier + 3, source))
			return NULL;
		return td_error_new(TD_CONFLICT, "it is a backup %s: choose another folder",
				    earlier);
	}
	bool is_empty = false;
	TD_TRY(td_disk_is_empty(backup->folder_fd, &is_empty));
	if (!is_empty)
		return td_error_new(
			TD_CONFLICT,
			"it is not empty, and is no backup or has been served since: choose another folder");
	TD_AUTO_FREE char *mark = NULL;
	TD_TRY_ALLOC(mark, td_format("of %s", source));
	if (symlinkat(mark, backup->folder_fd, TD_BACKUP_NAME) < 0)
		return td_error_os("cannot mark it as a backup");
	return td_disk_sync(backup->folder_fd, ".");
}

static struct td_error *check_earlier(const struct backup *backup, bool is_same)
{
	if (!td_layout_holds(backup->folder_fd, TD_CATALOG_NAME))
		return NULL;
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/" TD_CATALOG_NAME, backup->path));
	return td_heir_check(backup->source->db, path, is_same);
}

static struct td_error *claim_blobs(const struct backup *backup)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(backup->source->db, TD_TX_READ);
	struct td_blobs_mark id = td_identity_read(&tx).id;
	TD_TRY(td_tx_commit(&tx));
	struct td_blobs_mark mark;
	TD_TRY(backup->blobs->read_mark(backup->blobs, &mark));
	if (td_text_equal(mark.text, id.text))
		return check_earlier(backup, *id.text);
	if (*mark.text)
		return td_error_new(
			TD_CONFLICT,
			"it is a backup of the repository %s, and '%s' now holds another: restore the backup, or choose another folder",
			mark.text, backup->source->path);
	TD_TRY(check_earlier(backup, false));
	return backup->blobs->write_mark(backup->blobs, &id);
}

static struct td_error *open_target(struct backup *backup)
{
	TD_TRY(td_disk_open_folder(AT_FDCWD, backup->options->target_path, &backup->folder_fd));
	backup->path = realpath(backup->options->target_path, NULL);
	if (!backup->path)
		return td_error_os("cannot resolve its path");
	TD_TRY(claim_target(backup));
	TD_TRY(td_layout_lock(backup->folder_fd, &backup->lock_fd));
	TD_TRY(td_layout_open_spool(backup->folder_fd, &backup->spool_fd));
	TD_TRY(td_blobs_open_folder(backup->folder_fd, TD_BLOBS_NAME, &backup->blobs));
	return claim_blobs(backup);
}

static struct td_error *take_snapshot(struct backup *backup)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_create(backup->spool_fd, TD_CATALOG_NAME, &fd));
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/" TD_SPOOL_NAME "/" TD_CATALOG_NAME, backup->path));
	TD_TRY(td_db_copy(backup->source->db, path));
	td_closep(&fd);
	return td_db_open_sqlite(path, &backup->snapshot);
}

static bool has_sound_blob(struct td_blobs *blobs, const struct td_blob *blob)
{
	TD_CLEANUP(td_error_freep) struct td_error *damage = td_blob_verify(blobs, blob, -1);
	return !damage;
}

static struct td_error *link_blob(const struct backup *backup, const struct td_blob *blob)
{
	return td_blob_link(backup->source->blobs, blob, backup->spool_fd);
}

static struct td_error *copy_blob(const struct backup *backup, const struct td_blob *blob)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_create(backup->spool_fd, blob->digest.hex, &fd));
	return td_blob_verify(backup->source->blobs, blob, fd);
}

// From the snapshot, if the blob is an index and nothing else.
static struct td_error *drop_index(struct backup *backup, const struct td_blob *blob,
				   bool *ret_dropped)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(backup->snapshot, TD_TX_WRITE);
	td_catalog_drop_index(&tx, &blob->digest);
	*ret_dropped = !td_catalog_is_used(&tx, &blob->digest);
	return td_tx_commit(&tx);
}

static struct td_error *spool_blob(struct backup *backup, struct td_blob *blob, bool *ret_dropped)
{
	blob->is_stored = has_sound_blob(backup->blobs, blob);
	if (blob->is_stored) {
		backup->totals.blobs++;
		return NULL;
	}
	TD_CLEANUP(td_error_freep)
	struct td_error *err = (backup->options->links ? link_blob : copy_blob)(backup, blob);
	if (!err) {
		backup->totals.blobs++;
		backup->totals.new_blobs++;
		backup->totals.new_bytes += td_blob_stored_bytes(blob);
		return NULL;
	}
	// The fault may be the target's.
	TD_CLEANUP(td_error_freep)
	struct td_error *damage = td_blob_verify(backup->source->blobs, blob, -1);
	if (!damage)
		return TD_TAKE(err);
	TD_TRY(drop_index(backup, blob, ret_dropped));
	if (!*ret_dropped)
		return td_error_wrap(TD_TAKE(damage),
				     "the data folder is damaged, so run 'tracedepot fsck'");
	backup->totals.lost_indexes++;
	return NULL;
}

static struct td_error *copy_blobs(struct backup *backup)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(backup->snapshot, TD_TX_READ);
	backup->totals.traces = (uint64_t)td_sql_run(&tx, "SELECT COUNT(*) FROM traces");
	for (struct td_digest after = { 0 };;) {
		struct td_blob batch[BATCH];
		size_t count = td_catalog_read_used(&tx, after, batch, BATCH), kept = 0;
		if (!count)
			return td_tx_commit(&tx);
		after = batch[count - 1].digest;
		for (size_t i = 0; i < count; i++) {
			bool is_dropped = false;
			TD_TRY(spool_blob(backup, &batch[i], &is_dropped));
			if (!is_dropped)
				batch[kept++] = batch[i];
		}
		TD_TRY(backup->blobs->put(backup->blobs, backup->spool_fd, batch, kept));
	}
}

static struct td_error *publish(struct backup *backup)
{
	td_db_close(TD_TAKE(backup->snapshot));
	TD_TRY(td_disk_sync(backup->spool_fd, TD_CATALOG_NAME));
	// SQLite would apply the earlier catalog's log to the new one.
	TD_TRY(td_disk_remove(backup->folder_fd, TD_CATALOG_NAME "-wal"));
	TD_TRY(td_disk_remove(backup->folder_fd, TD_CATALOG_NAME "-shm"));
	TD_TRY(td_disk_move(backup->spool_fd, TD_CATALOG_NAME, backup->folder_fd, TD_CATALOG_NAME));
	return td_disk_sync(backup->folder_fd, ".");
}

static struct td_error *remove_if_unused(void *context, const struct td_blob *blob)
{
	const struct td_offline *target = context;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(target->db, TD_TX_READ);
	bool is_used = td_catalog_is_used(&tx, &blob->digest);
	TD_TRY(td_tx_commit(&tx));
	return is_used ? NULL : target->blobs->remove(target->blobs, &blob->digest);
}

static struct td_error *fill_target(struct backup *backup)
{
	struct td_blobs *source = backup->source->blobs;
	TD_TRY(open_target(backup));
	TD_TRY(source->pause_removal(source));
	TD_TRY(take_snapshot(backup));
	TD_TRY(copy_blobs(backup));
	source->resume_removal(source);
	TD_TRY(publish(backup));

	TD_CLEANUP(td_offline_closep) struct td_offline *target = NULL;
	TD_TRY(td_offline_open(&(struct td_location){ backup->path }, TD_OFFLINE_WITH_BLOBS,
			       &target));
	return target->blobs->list(target->blobs, remove_if_unused, target);
}

struct td_error *td_backup(const struct td_backup_options *options, struct td_backup_totals *ret)
{
	TD_CLEANUP(backup_deinit)
	struct backup backup = { options, .folder_fd = -1, .lock_fd = -1, .spool_fd = -1 };
	TD_TRY(td_offline_open(&(struct td_location){ options->data_path }, TD_OFFLINE_WITH_BLOBS,
			       &backup.source));
	struct td_error *err = fill_target(&backup);
	TD_TRY(td_error_wrap(err, "cannot back up to '%s'", options->target_path));
	*ret = backup.totals;
	return NULL;
}
