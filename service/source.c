#include "service/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "service/print.h"
#include "trace/bundle/gather.h"

// Whether the first character is '{', in any of Unicode's encodings. A tar file starts with a
// name, which could too.
static bool is_description(int fd)
{
	static const char skipped[] = " \t\r\n\xef\xbb\xbf\xff\xfe";
	enum { TAR_MAGIC_OFFSET = 257 };
	char start[4096] = "";
	ssize_t size = pread(fd, start, sizeof(start), 0), at = 0;
	while (at < size && memchr(skipped, start[at], sizeof(skipped)))
		at++;
	return at < size && start[at] == '{' && memcmp(start + TAR_MAGIC_OFFSET, "ustar", 5) != 0;
}

static struct td_error *open_path(const char *path, const char *description,
				  struct td_source *source)
{
	int *fd = &source->payload.fd;
	if (td_text_equal(path, "-")) {
		if (isatty(STDIN_FILENO))
			return td_error_new(TD_BAD_ARGUMENT,
					    "'-' reads an archive from a pipe, not a terminal");
		*fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
		return *fd < 0 ? td_error_os("cannot read standard input") : NULL;
	}
	struct stat status;
	*fd = open(path, O_RDONLY | O_CLOEXEC);
	if (*fd < 0 || fstat(*fd, &status) < 0)
		return td_error_os("cannot read '%s'", path);
	// By its name too, so that a broken one gets the position of its syntax error.
	if (!S_ISDIR(status.st_mode) && !is_description(*fd) && !td_ends_with(path, ".json"))
		return NULL;

	TD_TRY(td_gather(path, description, &source->warnings, &source->bundle));
	source->files = td_files_in_folder(&source->dir_fd);
	source->payload.bundle = &source->bundle;
	source->payload.files = &source->files;
	return NULL;
}

struct td_error *td_source_open(const char *path, const char *description, struct td_source **ret)
{
	TD_CLEANUP(td_source_closep) struct td_source *source = NULL;
	TD_TRY_ALLOC(source, malloc(sizeof(*source)));
	*source = (struct td_source){ .payload.fd = -1, .dir_fd = AT_FDCWD };
	TD_TRY(open_path(path, description, source));
	*ret = TD_TAKE(source);
	return NULL;
}

void td_source_close(struct td_source *source)
{
	td_closep(&source->payload.fd);
	td_warnings_deinit(&source->warnings);
	td_bundle_deinit(&source->bundle);
	free(source);
}

static bool has_warning(struct json_object *reply, const char *code)
{
	struct json_object *warnings = td_get_member(reply, "warnings", json_type_array);
	for (size_t i = 0; i < td_get_length(warnings); i++)
		if (td_text_equal(td_get_string(json_object_array_get_idx(warnings, i), "code"),
				  code))
			return true;
	return false;
}

void td_source_print_warnings(const struct td_source *source, struct json_object *reply)
{
	td_vec_each (warning, &source->warnings.list)
		if (!has_warning(reply, warning->code))
			td_print_warning(warning->code, warning->detail);
	td_print_warnings(reply);
}
