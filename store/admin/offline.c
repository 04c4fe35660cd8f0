#include "store/admin/offline.h"

#include <errno.h>
#include <fcntl.h>

#include "store/common/disk.h"
#include "store/repository/layout.h"
#include "store/repository/reserve.h"

static struct td_error *find_folder(const char *path, bool may_create, int *ret_fd)
{
	*ret_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*ret_fd < 0 && errno != ENOENT)
		return td_error_os("cannot open it");
	if (*ret_fd >= 0) {
		TD_TRY(td_layout_check(*ret_fd));
		bool is_empty = false;
		if (may_create)
			TD_TRY(td_disk_is_empty(*ret_fd, &is_empty));
		if (is_empty || td_layout_holds(*ret_fd, TD_CATALOG_NAME))
			return NULL;
	}
	return td_error_new(TD_NOT_FOUND,
			    "there is no " TD_CATALOG_NAME
			    " there: give --data the folder that the daemon serves%s",
			    may_create ? ", or for a new repository first make an empty folder" :
					 "");
}

struct opening {
	struct td_offline *offline;
	enum td_offline_mode mode;
};

static void close_contents(struct td_offline *offline)
{
	if (offline->blobs)
		offline->blobs->close(offline->blobs);
	offline->blobs = NULL;
	td_db_close(TD_TAKE(offline->db));
}

// Even a reader needs some room, for the index of SQLite's log.
static struct td_error *open_contents(void *context)
{
	const struct opening *opening = context;
	struct td_offline *offline = opening->offline;
	close_contents(offline);
	TD_TRY(td_layout_open_catalog(offline->folder_fd, offline->path, false, &offline->db));
	if (opening->mode != TD_OFFLINE_WITH_BLOBS)
		return NULL;
	// A backup has no identity but its source's.
	if (td_layout_is_backup(offline->folder_fd))
		return td_blobs_open_folder(offline->folder_fd, TD_BLOBS_NAME, &offline->blobs);
	return td_layout_open_blobs(offline->folder_fd, offline->db, &offline->blobs, NULL);
}

static struct td_error *open_folder(struct td_offline *offline, const char *path,
				    enum td_offline_mode mode)
{
	TD_TRY(find_folder(path, mode == TD_OFFLINE_CREATE, &offline->folder_fd));
	offline->path = realpath(path, NULL);
	if (!offline->path)
		return td_error_os("cannot resolve its path");
	return td_reserve_run(offline->folder_fd, open_contents,
			      &(struct opening){ offline, mode });
}

static struct td_error *look_for_use(struct td_offline *offline)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(offline->db, TD_TX_READ);
	offline->is_new =
		!td_identity_read(&tx).is_bound &&
		!td_sql_run(&tx, "SELECT 1 FROM tokens UNION ALL SELECT 1 FROM blobs LIMIT 1");
	return td_tx_commit(&tx);
}

static struct td_error *open_cluster(struct td_offline *offline, const struct td_location *location,
				     enum td_offline_mode mode)
{
	TD_TRY(td_layout_connect_catalog(location->catalog_url, TD_DB_COMMAND, &offline->db));
	if (mode != TD_OFFLINE_WITH_BLOBS)
		return NULL;
	return td_layout_connect_blobs(location->blobs_url, offline->db, -1, 0, &offline->blobs,
				       NULL);
}

struct td_error *td_offline_open(const struct td_location *location, enum td_offline_mode mode,
				 struct td_offline **ret)
{
	TD_CLEANUP(td_offline_closep) struct td_offline *offline = NULL;
	TD_TRY_ALLOC(offline, malloc(sizeof(*offline)));
	*offline = (struct td_offline){ .folder_fd = -1 };
	if (location->catalog_url) {
		TD_TRY(open_cluster(offline, location, mode));
	} else {
		struct td_error *err = open_folder(offline, location->data_path, mode);
		TD_TRY(td_error_wrap(err, "cannot use the data folder '%s'", location->data_path));
	}
	if (mode == TD_OFFLINE_CREATE)
		TD_TRY(look_for_use(offline));
	*ret = TD_TAKE(offline);
	return NULL;
}

void td_offline_close(struct td_offline *offline)
{
	close_contents(offline);
	td_closep(&offline->folder_fd);
	free(offline->path);
	free(offline);
}
