#include "store/common/disk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

TD_DEFINE_CLEANUP(DIR, closedir)

struct td_error *td_disk_make_folder(int dir_fd, const char *name)
{
	// Traces hold a team's binaries, so other users of the machine are kept out.
	if (mkdirat(dir_fd, name, 0700) < 0 && errno != EEXIST)
		return td_error_os("cannot create the folder '%s'", name);
	return NULL;
}

static struct td_error *make_path(int dir_fd, const char *path)
{
	TD_AUTO_FREE char *names = NULL;
	TD_TRY_ALLOC(names, strdup(path));
	TD_AUTO_CLOSE int parent = openat(dir_fd, *path == '/' ? "/" : ".", O_PATH | O_CLOEXEC);
	char *rest;
	for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		if (parent < 0)
			return td_error_os("cannot create the folder '%s'", path);
		if (faccessat(parent, name, F_OK, 0) < 0) {
			TD_TRY(td_disk_make_folder(parent, name));
			TD_TRY(td_disk_sync(parent, "."));
		}
		int child = openat(parent, name, O_PATH | O_CLOEXEC);
		td_closep(&parent);
		parent = child;
	}
	return NULL;
}

struct td_error *td_disk_open_folder(int dir_fd, const char *path, int *ret_fd)
{
	int fd = openat(dir_fd, path, FOLDER_FLAGS);
	if (fd < 0 && errno == ENOENT) {
		TD_TRY(make_path(dir_fd, path));
		fd = openat(dir_fd, path, FOLDER_FLAGS);
	}
	if (fd < 0)
		return td_error_os("cannot open the folder '%s'", path);
	*ret_fd = fd;
	return NULL;
}

struct td_error *td_disk_create(int dir_fd, const char *name, int *ret_fd)
{
	TD_TRY(td_disk_remove(dir_fd, name));
	int fd = openat(dir_fd, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return td_error_os("cannot create '%s'", name);
	*ret_fd = fd;
	return NULL;
}

struct td_error *td_disk_sync(int dir_fd, const char *name)
{
	TD_AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
	if (fd < 0 || fsync(fd) < 0)
		return td_error_os("cannot sync '%s'", name);
	return NULL;
}

struct td_error *td_disk_move(int from_fd, const char *from, int to_fd, const char *to)
{
	if (renameat(from_fd, from, to_fd, to) < 0)
		return td_error_os("cannot move '%s' into place", from);
	return NULL;
}

struct td_error *td_disk_empty_folder(int dir_fd, const char *name)
{
	TD_AUTO_CLOSE int fd = openat(dir_fd, name, FOLDER_FLAGS | O_NOFOLLOW);
	TD_CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return td_error_os("cannot list '%s'", name);
	int folder_fd = td_take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			TD_TRY(td_disk_remove(folder_fd, entry->d_name));
	return NULL;
}

struct td_error *td_disk_remove(int dir_fd, const char *name)
{
	if (unlinkat(dir_fd, name, 0) == 0 || errno == ENOENT)
		return NULL;
	if (errno == EISDIR) {
		TD_TRY(td_disk_empty_folder(dir_fd, name));
		if (unlinkat(dir_fd, name, AT_REMOVEDIR) == 0)
			return NULL;
	}
	return td_error_os("cannot remove '%s'", name);
}

struct td_error *td_disk_is_empty(int dir_fd, bool *ret)
{
	TD_AUTO_CLOSE int fd = openat(dir_fd, ".", FOLDER_FLAGS);
	TD_CLEANUP(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return td_error_os("cannot list it");
	td_take_fd(&fd);
	*ret = true;
	// A new file system comes with the last of these.
	for (const struct dirent *entry; *ret && (entry = readdir(folder));)
		*ret = !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
		       !strcmp(entry->d_name, "lost+found");
	return NULL;
}
