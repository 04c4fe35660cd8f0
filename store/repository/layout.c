#include "store/repository/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "store/catalog/references.h"
#include "store/catalog/schema.h"
#include "store/common/disk.h"

#define SQLITE_MIN_PAGE_BYTES 512

bool td_layout_holds(int folder_fd, const char *name)
{
	return faccessat(folder_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_link(int folder_fd, const char *name)
{
	struct stat st;
	return fstatat(folder_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(st.st_mode);
}

bool td_layout_is_backup(int folder_fd)
{
	return is_link(folder_fd, TD_BACKUP_NAME);
}

// The catalog is made first, so these are someone else's without it, and would be overwritten.
static const char *find_leftover(int folder_fd)
{
	static const char *const names[] = { TD_SPOOL_NAME, TD_BLOBS_NAME, TD_RESERVE_NAME,
					     TD_UNSTORED_NAME, (TD_CATALOG_NAME "-wal") };
	for (size_t i = 0; i < TD_COUNT(names); i++)
		if (td_layout_holds(folder_fd, names[i]))
			return names[i];
	return NULL;
}

struct td_error *td_layout_check(int folder_fd)
{
	if (td_layout_holds(folder_fd, TD_CLUSTER_NAME))
		return td_error_new(
			TD_CONFLICT,
			"it holds only the working files of a cluster's daemon: give --catalog and --blobs, and back a cluster up with pg_dump and the object store's own tools");
	if (td_layout_is_backup(folder_fd) && !td_layout_holds(folder_fd, TD_CATALOG_NAME))
		return td_error_new(
			TD_CONFLICT,
			"it is a backup that did not finish: run 'tracedepot backup' again");
	const char *found = find_leftover(folder_fd);
	if (!found)
		return NULL;
	struct stat st;
	if (fstatat(folder_fd, TD_CATALOG_NAME, &st, 0) < 0)
		return td_error_new(TD_CONFLICT,
				    "it holds '%s' but no " TD_CATALOG_NAME
				    ": restore the catalog, or choose another folder",
				    found);
	// SQLite would take it for a new one, and delete its log.
	if (st.st_size < SQLITE_MIN_PAGE_BYTES)
		return td_error_new(TD_CONFLICT,
				    "it holds '%s', but its " TD_CATALOG_NAME
				    " has been emptied: restore it from a backup",
				    found);
	return NULL;
}

struct td_error *td_layout_open_spool(int folder_fd, int *ret_fd)
{
	if (is_link(folder_fd, TD_SPOOL_NAME))
		return td_error_new(
			TD_CONFLICT,
			"its '" TD_SPOOL_NAME
			"' is a link to another folder, which would be emptied: remove the link");
	TD_TRY(td_disk_open_folder(folder_fd, TD_SPOOL_NAME, ret_fd));
	return td_disk_empty_folder(*ret_fd, ".");
}

struct td_error *td_layout_join_cluster(int folder_fd)
{
	if (td_layout_holds(folder_fd, TD_CLUSTER_NAME))
		return NULL;
	if (td_layout_holds(folder_fd, TD_CATALOG_NAME))
		return td_error_new(
			TD_CONFLICT,
			"it holds a repository of its own: give a cluster's daemon another folder, and copy this one with 'tracedepot migrate'");
	TD_TRY(td_layout_check(folder_fd));
	if (td_layout_holds(folder_fd, TD_CACHE_NAME))
		return td_error_new(TD_CONFLICT, "it holds someone else's '" TD_CACHE_NAME
						 "': choose another folder");
	TD_AUTO_CLOSE int fd =
		openat(folder_fd, TD_CLUSTER_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	return fd < 0 ? td_error_os("cannot create " TD_CLUSTER_NAME) :
			td_disk_sync(folder_fd, ".");
}

struct td_error *td_layout_lock(int folder_fd, int *ret_fd)
{
	*ret_fd = openat(folder_fd, TD_LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (*ret_fd >= 0 && flock(*ret_fd, LOCK_EX | LOCK_NB) == 0)
		return NULL;
	if (errno == EWOULDBLOCK)
		return td_error_new(
			TD_CONFLICT,
			"it is in use by another tracedepot: stop that one, or choose another folder");
	return td_error_os("cannot lock it");
}

// SQLite would let every user read it. Another process may be creating it too.
static struct td_error *create_catalog(int folder_fd)
{
	TD_AUTO_CLOSE int fd =
		openat(folder_fd, TD_CATALOG_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd < 0 && errno != EEXIST ? td_error_os("cannot create " TD_CATALOG_NAME) : NULL;
}

static struct td_error *refuse_other_database(struct td_db *db)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
	if (td_sql_run(&tx,
		       "SELECT COUNT(*) > 0 AND SUM(name = 'trace_blobs') = 0 FROM sqlite_master"))
		return td_error_new(TD_CONFLICT, "its " TD_CATALOG_NAME
						 " is another program's: choose another folder");
	return td_tx_commit(&tx);
}

// An earlier version's daemon would go on writing, by rules that no longer hold.
static struct td_error *lock_for_migration(int folder_fd, struct td_db *db, int *ret_fd)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
	bool is_outdated = td_catalog_is_outdated(&tx);
	TD_TRY(td_tx_commit(&tx));
	return is_outdated ?
		       td_error_wrap(
			       td_layout_lock(folder_fd, ret_fd),
			       "its catalog is an earlier version's, and cannot be migrated now") :
		       NULL;
}

struct td_error *td_layout_open_catalog(int folder_fd, const char *folder, bool has_lock,
					struct td_db **ret)
{
	TD_TRY(create_catalog(folder_fd));
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/" TD_CATALOG_NAME, folder));
	TD_TRY(td_db_open_sqlite(path, ret));
	TD_TRY(refuse_other_database(*ret));
	TD_AUTO_CLOSE int lock_fd = -1;
	if (!has_lock)
		TD_TRY(lock_for_migration(folder_fd, *ret, &lock_fd));
	TD_TRY(td_catalog_migrate(*ret));
	return td_disk_sync(folder_fd, ".");
}

// As a command, because with many traces a statement takes longer than a daemon's may.
static struct td_error *upgrade_shared_catalog(const char *url)
{
	struct td_db *db;
	TD_TRY(td_db_open_postgres(url, TD_DB_COMMAND, &db));
	struct td_error *err = td_catalog_migrate(db);
	td_db_close(db);
	return err;
}

struct td_error *td_layout_connect_catalog(const char *url, enum td_db_user user,
					   struct td_db **ret)
{
	TD_TRY(td_db_open_postgres(url, user, ret));
	TD_AUTO_TX struct td_tx tx = td_tx_begin(*ret, TD_TX_READ);
	bool is_outdated = td_catalog_is_outdated(&tx);
	if (is_outdated && td_catalog_has_other_versions(&tx))
		return td_error_new(
			TD_CONFLICT,
			"the catalog is an earlier version's, and cannot be migrated while that version uses it: stop all of its daemons, and try again in 5 s");
	TD_TRY(td_tx_commit(&tx));
	return is_outdated ? upgrade_shared_catalog(url) : td_catalog_migrate(*ret);
}

struct td_error *td_layout_open_blobs(int folder_fd, struct td_db *db, struct td_blobs **ret,
				      struct td_repository *ret_repository)
{
	TD_TRY(td_blobs_open_folder(folder_fd, TD_BLOBS_NAME, ret));
	return td_error_wrap(td_identity_bind(db, *ret, ret_repository), "'" TD_BLOBS_NAME "'");
}

struct td_error *td_layout_connect_blobs(const char *url, struct td_db *db, int folder_fd,
					 uint64_t cache_bytes, struct td_blobs **ret,
					 struct td_repository *ret_repository)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
	struct td_blob any;
	bool is_new = !td_identity_read(&tx).is_bound &&
		      !td_catalog_read_used(&tx, (struct td_digest){ 0 }, &any, 1);
	TD_TRY(td_tx_commit(&tx));
	struct td_bucket_options options = {
		.url = url,
		.may_create = is_new,
		.cache_bytes = cache_bytes,
		.cache_parent_fd = folder_fd,
		.cache_name = TD_CACHE_NAME,
	};
	TD_TRY(td_blobs_open_s3(&options, ret));
	return td_error_wrap(td_identity_bind(db, *ret, ret_repository), "cannot use --blobs");
}
