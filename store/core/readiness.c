#include "store/core/readiness.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "store/catalog/import.h"
#include "store/common/disk.h"
#include "store/core/state.h"
#include "store/repository/layout.h"

#define TRIAL_LASTS_MS 30000
#define FAILED_TRIAL_LASTS_MS 2000
#define MIN_FREE_BYTES (1 << 20)
#define TRIAL_NAME "trial"

static struct td_error *check_catalog(struct td_db *db)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_PEEK);
	td_sql_run(&tx, "SELECT MAX(version) FROM migrations");
	if (td_db_is_shared(db) &&
	    td_sql_run(&tx, "SELECT current_setting('transaction_read_only') = 'on'"))
		return td_error_new(TD_UNAVAILABLE, "catalog: PostgreSQL is read-only");
	return td_tx_commit(&tx);
}

static struct td_error *check_access(int folder_fd, const char *name)
{
	if (faccessat(folder_fd, name, W_OK | X_OK, AT_EACCESS) < 0)
		return td_error_os("cannot write to '%s' in the data folder", name);
	return NULL;
}

static struct td_error *check_folder(const struct td_store *store)
{
	TD_TRY(check_access(store->folder_fd, TD_SPOOL_NAME));
	if (store->blobs->is_local)
		TD_TRY(check_access(store->folder_fd, TD_BLOBS_NAME));
	struct statvfs disk;
	if (fstatvfs(store->spool_fd, &disk) < 0)
		return td_error_os("cannot measure the data folder's disk");
	// Some file systems keep blocks back for root, and some count no blocks or no files.
	uint64_t free_bytes = (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
	if ((disk.f_blocks && free_bytes < MIN_FREE_BYTES) || (disk.f_files && !disk.f_ffree))
		return td_error_new(TD_NO_SPACE, "the data folder's disk is full");
	return NULL;
}

static struct td_error *try_spool(int spool_fd)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_create(spool_fd, TRIAL_NAME, &fd));
	TD_TRY(td_disk_remove(spool_fd, TRIAL_NAME));
	static const char block[4096] = TRIAL_NAME;
	TD_TRY(td_write_all(fd, block, sizeof(block)));
	return fsync(fd) < 0 ? td_error_os("cannot sync a file") : NULL;
}

static struct td_error *try_catalog(struct td_db *db)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_WRITE);
	td_catalog_require_no_import(&tx);
	td_sql_run(&tx, "INSERT INTO counters VALUES ('" TRIAL_NAME "', 0)");
	td_sql_run(&tx, "DELETE FROM counters WHERE name = '" TRIAL_NAME "'");
	return td_tx_commit(&tx);
}

static struct td_error *try_writes(struct td_store *store)
{
	TD_TRY(td_error_wrap(try_spool(store->spool_fd), "cannot write to the data folder"));
	TD_TRY(try_catalog(store->db));
	return store->blobs->try_write ? store->blobs->try_write(store->blobs) : NULL;
}

// Checks that come during a trial get the result of the one before.
static struct td_error *judge_by_trial(struct td_store *store)
{
	struct td_readiness *readiness = &store->readiness;
	TD_LOCK(&readiness->lock);
	if (!readiness->is_trying && ((readiness->is_doubted && !readiness->failure) ||
				      td_monotonic_ms() >= readiness->next_trial_ms)) {
		readiness->is_trying = true;
		readiness->is_doubted = false;
		pthread_mutex_unlock(&readiness->lock);
		struct td_error *err = try_writes(store);
		pthread_mutex_lock(&readiness->lock);
		td_error_free(readiness->failure);
		readiness->failure = err;
		readiness->next_trial_ms =
			td_monotonic_ms() + (err ? FAILED_TRIAL_LASTS_MS : TRIAL_LASTS_MS);
		readiness->is_trying = false;
	}
	const struct td_error *failure = readiness->failure;
	return failure ? td_error_new(failure->code, "%s", failure->message) : NULL;
}

struct td_error *td_readiness_check(struct td_store *store)
{
	TD_TRY(check_catalog(store->db));
	TD_TRY(check_folder(store));
	if (store->blobs->check)
		TD_TRY(store->blobs->check(store->blobs));
	return judge_by_trial(store);
}

struct td_error *td_readiness_note(struct td_readiness *readiness, struct td_error *err)
{
	if (err)
		readiness->is_doubted = true;
	return err;
}

void td_readiness_deinit(struct td_readiness *readiness)
{
	td_error_free(readiness->failure);
}
