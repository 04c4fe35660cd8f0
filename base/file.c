#include "base/file.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void td_closep(int *fd)
{
	int saved = errno;
	if (*fd >= 0)
		close(td_take_fd(fd));
	errno = saved;
}

struct td_error *td_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote =
			TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
		if (wrote < 0)
			return td_error_os("cannot write");
		done += (size_t)wrote;
	}
	return NULL;
}

struct td_error *td_read_all(int fd, void *data, size_t size, size_t *ret_size)
{
	size_t done = 0;
	while (done < size) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));
		if (got < 0)
			return td_error_os("cannot read");
		if (got == 0)
			break;
		done += (size_t)got;
	}
	*ret_size = done;
	return NULL;
}

struct td_error *td_file_map(int fd, struct td_bytes *ret)
{
	struct stat st;
	if (fstat(fd, &st) < 0)
		return td_error_os("cannot map a file");
	size_t size = (size_t)st.st_size;
	void *data = mmap(NULL, size + TD_MAPPING_PADDING, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	if (data == MAP_FAILED)
		return td_error_os("cannot map a file");
	if (size && mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
		struct td_error *err = td_error_os("cannot map a file");
		munmap(data, size + TD_MAPPING_PADDING);
		return err;
	}
	*ret = (struct td_bytes){ data, size };
	return NULL;
}

void td_file_unmap(struct td_bytes *bytes)
{
	if (bytes->data)
		munmap((void *)bytes->data, bytes->size + TD_MAPPING_PADDING);
	*bytes = (struct td_bytes){ 0 };
}

const char *td_temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");
	return folder && *folder ? folder : "/tmp";
}
