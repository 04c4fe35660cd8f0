#include "store/layout.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "store/catalog/references.h"
#include "store/catalog/schema.h"
#include "store/disk.h"

#define BUCKET_TRIES 4

bool td_layout_holds(int folder_fd, const char *name)
{
	return faccessat(folder_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

// The catalog is made first, so these are someone else's without it, and the spool gets emptied.
struct td_error *td_layout_check(int folder_fd)
{
	if (td_layout_holds(folder_fd, TD_CLUSTER_NAME))
		return td_error_new(
			TD_CONFLICT,
			"it holds only the working files of a cluster's daemon: give --catalog and --blobs, and back a cluster up with pg_dump and the object store's own tools");
	if (td_layout_holds(folder_fd, TD_BACKUP_NAME) &&
	    !td_layout_holds(folder_fd, TD_CATALOG_NAME))
		return td_error_new(
			TD_CONFLICT,
			"it is a backup that did not finish: run 'tracedepot backup' again");
	const char *found = td_layout_holds(folder_fd, TD_SPOOL_NAME) ? TD_SPOOL_NAME :
			    td_layout_holds(folder_fd, TD_BLOBS_NAME) ? TD_BLOBS_NAME :
									NULL;
	if (found && !td_layout_holds(folder_fd, TD_CATALOG_NAME))
		return td_error_new(TD_CONFLICT,
				    "it holds '%s' but no " TD_CATALOG_NAME
				    ": restore the catalog, or choose another folder",
				    found);
	return NULL;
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

struct td_error *td_layout_open_catalog(int folder_fd, const char *folder, struct td_db **ret)
{
	TD_TRY(create_catalog(folder_fd));
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/" TD_CATALOG_NAME, folder));
	TD_TRY(td_db_open_sqlite(path, ret));
	TD_TRY(td_catalog_migrate(*ret));
	return td_disk_sync(folder_fd, ".");
}

struct td_error *td_layout_connect_catalog(const char *url, enum td_db_user user,
					   struct td_db **ret)
{
	TD_TRY(td_db_open_postgres(url, user, ret));
	return td_catalog_migrate(*ret);
}

static struct td_error *connect_blobs(const char *url, struct td_db *db, int folder_fd,
				      uint64_t cache_bytes, struct td_blobs **ret)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(db, TD_TX_READ);
	struct td_blob any;
	bool is_new = !td_catalog_read_used(&tx, (struct td_digest){ 0 }, &any, 1);
	TD_TRY(td_tx_commit(&tx));
	struct td_bucket_options options = {
		.url = url,
		.may_create = is_new,
		.expected = is_new ? NULL : &any.digest,
		.cache_bytes = cache_bytes,
		.cache_parent_fd = folder_fd,
		.cache_name = TD_CACHE_NAME,
	};
	return td_blobs_open_s3(&options, ret);
}

struct td_error *td_layout_connect_blobs(const char *url, struct td_db *db, int folder_fd,
					 uint64_t cache_bytes, struct td_blobs **ret)
{
	// The bucket also seems the wrong one if a daemon deletes the last trace meanwhile.
	for (int tries = 1;; tries++) {
		struct td_error *err = connect_blobs(url, db, folder_fd, cache_bytes, ret);
		if (!err || err->code != TD_CONFLICT || tries == BUCKET_TRIES)
			return err;
		td_error_free(err);
	}
}
