#include "trace/bundle/save.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/bundle/layout.h"

#define COPY_BYTES ((size_t)128 << 10)
// One bundle always gives the same tar. Tools warn of a time of 0, so this is 2000-01-02.
#define MEMBER_TIME 946771200

TD_DEFINE_CLEANUP(struct archive_entry, archive_entry_free)

// Where the files go, one after the other.
struct target {
	struct td_error *(*begin)(void *context, const char *path, uint64_t size);
	struct td_error *(*write)(void *context, const void *data, size_t size);
	void *context;
};

static struct td_error *save_bytes(const struct target *target, const char *path,
				   struct td_bytes bytes)
{
	TD_TRY(target->begin(target->context, path, bytes.size));
	return bytes.size ? target->write(target->context, bytes.data, bytes.size) : NULL;
}

static struct td_error *save_filtered(const struct target *target, const char *path, int fd,
				      const struct td_compactor *compactor)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes switches = { 0 };
	TD_TRY(td_file_map(fd, &switches));
	size_t size;
	TD_TRY(td_compactor_filter(compactor, switches, NULL, &size));
	TD_TRY(target->begin(target->context, path, size));
	TD_AUTO_WRITER struct td_writer out = { .sink = target->write, .context = target->context };
	TD_TRY(td_compactor_filter(compactor, switches, &out, &size));
	return td_writer_finish(&out);
}

// By offset, for the descriptor may share its position with another process.
static struct td_error *save_copy(const struct target *target, const char *path, int fd)
{
	struct stat st;
	if (fstat(fd, &st) < 0)
		return td_error_os("cannot read the file");
	TD_AUTO_FREE char *buffer = NULL;
	TD_TRY_ALLOC(buffer, malloc(COPY_BYTES));
	TD_TRY(target->begin(target->context, path, (uint64_t)st.st_size));
	for (off_t done = 0; done < st.st_size;) {
		size_t wanted = TD_MIN((size_t)(st.st_size - done), COPY_BYTES);
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, buffer, wanted, done));
		if (got < 0)
			return td_error_os("cannot read the file");
		if (got == 0)
			return td_error_new(TD_UNAVAILABLE, "the file shrank while it was read");
		TD_TRY(target->write(target->context, buffer, (size_t)got));
		done += got;
	}
	return NULL;
}

static struct td_error *save_file(const struct target *target, const struct td_layout *layout,
				  const struct td_layout_file *file, const struct td_files *files)
{
	if (!file->key)
		return save_bytes(target, file->path, file->bytes);
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, file->key, &fd));
	return file->is_filtered ? save_filtered(target, file->path, fd, &layout->compactor) :
				   save_copy(target, file->path, fd);
}

static struct td_error *save_files(const struct target *target, const struct td_layout *layout,
				   const struct td_files *files)
{
	td_vec_each (file, &layout->files)
		TD_TRY(td_error_wrap(save_file(target, layout, file, files), "cannot save %s",
				     file->path));
	return NULL;
}

static struct td_error *save_description(const struct target *target,
					 const struct td_layout *layout)
{
	struct td_bytes text = { (uint8_t *)layout->description.data, layout->description.size };
	return td_error_wrap(save_bytes(target, "trace.json", text), "cannot save trace.json");
}

struct packer {
	struct archive *archive;
	struct td_writer *out; // NULL once the archive is given up
};

static la_ssize_t emit(struct archive *archive, void *context, const void *data, size_t size)
{
	struct packer *packer = context;
	// A tar that is given up would be padded to its member's size, which a failure cuts short.
	// A zip is not padded, and libarchive leaks its compressor if that write fails.
	if (packer->out)
		td_write(packer->out, data, size);
	else if (archive_format(archive) != ARCHIVE_FORMAT_ZIP)
		return -1;
	return (la_ssize_t)size;
}

static struct td_error *packer_status(const struct packer *packer, bool is_ok)
{
	const struct td_error *failure = packer->out->error;
	if (failure)
		return td_error_new(failure->code, "%s", failure->message);
	if (is_ok)
		return NULL;
	const char *cause = archive_error_string(packer->archive);
	return td_error_new(TD_INTERNAL, "cannot pack the archive: %s", cause ? cause : "no cause");
}

static struct td_error *begin_member(void *context, const char *path, uint64_t size)
{
	struct packer *packer = context;
	TD_CLEANUP(archive_entry_freep) struct archive_entry *entry = NULL;
	TD_TRY_ALLOC(entry, archive_entry_new());
	archive_entry_set_pathname(entry, path);
	archive_entry_set_mode(entry, AE_IFREG | 0644);
	archive_entry_set_size(entry, (la_int64_t)size);
	archive_entry_set_mtime(entry, MEMBER_TIME, 0);
	return packer_status(packer, archive_write_header(packer->archive, entry) == ARCHIVE_OK);
}

static struct td_error *write_member(void *context, const void *data, size_t size)
{
	struct packer *packer = context;
	return packer_status(packer,
			     archive_write_data(packer->archive, data, size) == (la_ssize_t)size);
}

static bool set_format(struct archive *archive, enum td_archive_format format)
{
	// GNU's tar format holds long names and large files, and unlike pax it needs no iconv.
	static const struct {
		int (*container)(struct archive *archive), (*filter)(struct archive *archive);
		const char *options;
	} formats[] = {
		[TD_TAR] = { archive_write_set_format_gnutar, archive_write_add_filter_none },
		[TD_TAR_GZ] = { archive_write_set_format_gnutar, archive_write_add_filter_gzip,
				"compression-level=3,!timestamp" },
		[TD_TAR_ZST] = { archive_write_set_format_gnutar, archive_write_add_filter_zstd },
		[TD_ZIP] = { archive_write_set_format_zip, archive_write_add_filter_none,
			     "compression-level=3" },
	};
	return !formats[format].container(archive) && !formats[format].filter(archive) &&
	       !archive_write_set_options(archive, formats[format].options);
}

static struct td_error *pack(struct packer *packer, const struct td_layout *layout,
			     const struct td_files *files, enum td_archive_format format)
{
	struct archive *archive = packer->archive;
	// Without blocking, nothing pads the end of a compressed stream.
	TD_TRY(packer_status(packer,
			     set_format(archive, format) &&
				     !archive_write_set_bytes_per_block(archive, 0) &&
				     !archive_write_open(archive, packer, NULL, emit, NULL)));
	const struct target target = { begin_member, write_member, packer };
	if (layout->description.size)
		TD_TRY(save_description(&target, layout));
	TD_TRY(save_files(&target, layout, files));
	return packer_status(packer, archive_write_close(archive) == ARCHIVE_OK);
}

static struct td_error *save_layout(const struct td_layout *layout, const struct td_files *files,
				    enum td_archive_format format, struct td_writer *out)
{
	struct packer packer = { .out = out };
	TD_TRY_ALLOC(packer.archive, archive_write_new());
	struct td_error *err = pack(&packer, layout, files, format);
	// Freeing ends the archive properly, which would make a failed one look whole.
	packer.out = NULL;
	archive_write_free(packer.archive);
	return err;
}

struct td_error *td_save_archive(const struct td_bundle *bundle, const struct td_files *files,
				 const struct td_save_options *options, struct td_writer *out)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { 0 };
	TD_TRY(td_layout_init(&layout, bundle, files, options->compact));
	return save_layout(&layout, files, options->format, out);
}

struct td_error *td_save_listing(const struct td_listing *listing, const struct td_files *files,
				 struct td_writer *out)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { 0 };
	td_vec_each (entry, &listing->entries) {
		TD_TRY(td_vec_push(&layout.files, (struct td_layout_file){ .key = entry->key }));
		TD_TRY_ALLOC(td_vec_last(&layout.files)->path, strdup(entry->path));
	}
	return save_layout(&layout, files, TD_TAR, out);
}

struct folder {
	int dir_fd, file_fd;
};

static void folder_deinit(struct folder *folder)
{
	td_closep(&folder->dir_fd);
	td_closep(&folder->file_fd);
}

// Creates each folder that a slash follows in `path`.
static struct td_error *make_parents(int dir_fd, const char *path)
{
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(path));
	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdirat(dir_fd, copy, 0777) < 0 && errno != EEXIST)
			return td_error_os("cannot create the folder '%s'", copy);
		*slash = '/';
	}
	return NULL;
}

static struct td_error *end_file(struct folder *folder)
{
	if (folder->file_fd >= 0 && close(td_take_fd(&folder->file_fd)) < 0)
		return td_error_os("cannot write");
	return NULL;
}

static struct td_error *begin_file(void *context, const char *path, uint64_t size)
{
	(void)size;
	struct folder *folder = context;
	TD_TRY(end_file(folder));
	TD_TRY(make_parents(folder->dir_fd, path));
	// Replaced, not truncated: the old file may be a link, or the very one that is being read.
	if (unlinkat(folder->dir_fd, path, 0) < 0 && errno != ENOENT)
		return td_error_os("cannot replace the file");
	folder->file_fd =
		openat(folder->dir_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	return folder->file_fd < 0 ? td_error_os("cannot create the file") : NULL;
}

static struct td_error *write_file(void *context, const void *data, size_t size)
{
	return td_write_all(((struct folder *)context)->file_fd, data, size);
}

struct td_error *td_save_folder(const struct td_bundle *bundle, const struct td_files *files,
				const char *path)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { 0 };
	TD_TRY(td_layout_init(&layout, bundle, files, false));
	TD_TRY(make_parents(AT_FDCWD, path));
	if (mkdir(path, 0777) < 0 && errno != EEXIST)
		return td_error_os("cannot create the folder '%s'", path);
	TD_CLEANUP(folder_deinit) struct folder folder = { .file_fd = -1 };
	folder.dir_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder.dir_fd < 0)
		return td_error_os("cannot open the folder '%s'", path);
	const struct target target = { begin_file, write_file, &folder };
	// The description comes last, so that a save that fails does not look like a bundle.
	TD_TRY(save_files(&target, &layout, files));
	TD_TRY(save_description(&target, &layout));
	return end_file(&folder);
}
