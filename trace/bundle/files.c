#include "trace/bundle/files.h"

#include <fcntl.h>

static struct td_error *open_in_folder(void *context, const char *key, int *ret_fd)
{
	int fd = openat(*(int *)context, key, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return td_error_os("cannot open '%s'", key);
	*ret_fd = fd;
	return NULL;
}

struct td_files td_files_in_folder(int *dir_fd)
{
	return (struct td_files){ open_in_folder, dir_fd };
}

struct td_error *td_files_open_stored(const struct td_files *files, const char *key, int *ret_fd,
				      uint64_t *ret_far_bytes, struct td_digest *ret_digest)
{
	if (files->open_stored && td_digest_parse(key, ret_digest))
		return files->open_stored(files->context, key, ret_fd, ret_far_bytes);
	// No file is packed under an empty digest.
	*ret_digest = (struct td_digest){ 0 };
	return files->open(files->context, key, ret_fd);
}

struct td_error *td_files_map(const struct td_files *files, const char *key, struct td_bytes *ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, key, &fd));
	return td_file_map(fd, ret);
}
