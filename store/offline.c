#include "store/offline.h"

#include <errno.h>
#include <fcntl.h>

#include "store/disk.h"
#include "store/layout.h"

static struct td_error *find_folder(const char *path, int *ret_fd)
{
	*ret_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*ret_fd < 0 && errno != ENOENT)
		return td_error_os("cannot open it");
	if (*ret_fd >= 0)
		TD_TRY(td_layout_check(*ret_fd));
	if (*ret_fd < 0 || !td_layout_holds(*ret_fd, TD_CATALOG_NAME))
		return td_error_new(TD_NOT_FOUND,
				    "there is no " TD_CATALOG_NAME
				    " there: give --data the folder that the daemon serves");
	return NULL;
}

static struct td_error *open_folder(struct td_offline *offline, const char *path,
				    enum td_offline_mode mode)
{
	TD_TRY(mode == TD_OFFLINE_CREATE ?
		       td_disk_open_folder(AT_FDCWD, path, &offline->folder_fd) :
		       find_folder(path, &offline->folder_fd));
	offline->path = realpath(path, NULL);
	if (!offline->path)
		return td_error_os("cannot resolve its path");
	TD_TRY(td_layout_check(offline->folder_fd));
	TD_TRY(td_layout_open_catalog(offline->folder_fd, offline->path, &offline->db));
	if (mode != TD_OFFLINE_WITH_BLOBS)
		return NULL;
	return td_blobs_open_folder(offline->folder_fd, TD_BLOBS_NAME, &offline->blobs);
}

static struct td_error *open_cluster(struct td_offline *offline, const struct td_location *location,
				     enum td_offline_mode mode)
{
	TD_TRY(td_layout_connect_catalog(location->catalog_url, TD_DB_COMMAND, &offline->db));
	if (mode != TD_OFFLINE_WITH_BLOBS)
		return NULL;
	return td_layout_connect_blobs(location->blobs_url, offline->db, -1, 0, &offline->blobs);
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
	*ret = TD_TAKE(offline);
	return NULL;
}

void td_offline_close(struct td_offline *offline)
{
	if (offline->blobs)
		offline->blobs->close(offline->blobs);
	td_db_close(offline->db);
	td_closep(&offline->folder_fd);
	free(offline->path);
	free(offline);
}
