#include "tests/fuzz/unpacking.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "trace/bundle/unpack/unpack.h"

struct td_error *fuzz_check_clean(const char *path)
{
	for (const char *at = path; *at; at += td_utf8_length(at))
		FUZZ_CHECK(td_utf8_length(at) && *at != '\\');
	TD_AUTO_FREE char *framed = NULL;
	TD_TRY_ALLOC(framed, td_format("/%s/", path));
	FUZZ_CHECK(!*path || !strstr(framed, "//"));
	FUZZ_CHECK(!strstr(framed, "/./") && !strstr(framed, "/../"));
	return NULL;
}

static struct td_error *accept_any(struct td_bytes head)
{
	(void)head;
	return NULL;
}

static struct td_error *unpack_into(int spool_fd, struct td_bytes upload)
{
	const struct td_unpack_options options = { { 1 << 20, 64 }, accept_any };
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(fuzz_file(upload, &fd));
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_CLEANUP(td_unpacked_deinit) struct td_unpacked unpacked = { 0 };
	TD_TRY(td_unpack(fd, spool_fd, &options, &warnings, &unpacked));
	td_vec_each (entry, &unpacked.listing.entries) {
		struct stat st;
		TD_TRY(fuzz_check_clean(entry->path));
		FUZZ_CHECK(strspn(entry->key, "0123456789abcdef") == strlen(entry->key));
		FUZZ_CHECK(fstatat(spool_fd, entry->key, &st, 0) == 0);
		FUZZ_CHECK((uint64_t)st.st_size == entry->size);
	}
	return NULL;
}

struct td_error *fuzz_with_spool(struct td_error *(*use)(int spool_fd, struct td_bytes upload),
				 struct td_bytes upload)
{
	char path[] = "spool-XXXXXX";
	DIR *spool = mkdtemp(path) ? opendir(path) : NULL;
	FUZZ_CHECK(spool);
	struct td_error *err = use(dirfd(spool), upload);
	for (const struct dirent *entry; (entry = readdir(spool));)
		unlinkat(dirfd(spool), entry->d_name, 0);
	closedir(spool);
	rmdir(path);
	return err;
}

struct td_error *fuzz_unpack(struct td_bytes upload)
{
	return fuzz_with_spool(unpack_into, upload);
}
