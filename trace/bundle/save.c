#include "trace/bundle/save.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/packed.h"
#include "base/text.h"
#include "trace/bundle/layout.h"

static struct td_error *save_filtered(const struct td_pack_target *target, const char *path, int fd,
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

struct td_error *td_save_file(const struct td_pack_target *target, const char *path,
			      const struct td_files *files, const char *key)
{
	TD_AUTO_CLOSE int fd = -1;
	struct td_digest digest;
	TD_TRY(td_files_open_stored(files, key, &fd, NULL, &digest));
	TD_AUTO_UNPACKER struct td_unpacker unpacker = { 0 };
	TD_TRY(td_unpacker_init_file(&unpacker, &fd, &digest));
	TD_TRY(target->begin(target->context, path, unpacker.size));
	return td_unpacker_drain(&unpacker, target->write, target->context);
}

static struct td_error *save_file(const struct td_pack_target *target,
				  const struct td_layout *layout, const struct td_layout_file *file,
				  const struct td_files *files)
{
	if (!file->key)
		return td_pack_bytes(target, file->path, file->bytes);
	if (!file->is_filtered)
		return td_save_file(target, file->path, files, file->key);
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, file->key, &fd));
	return save_filtered(target, file->path, fd, &layout->compactor);
}

static struct td_error *save_files(const struct td_pack_target *target,
				   const struct td_layout *layout, const struct td_files *files)
{
	td_vec_each (file, &layout->files)
		TD_TRY(td_error_wrap(save_file(target, layout, file, files), "cannot save %s",
				     file->path));
	return NULL;
}

static struct td_error *save_description(const struct td_pack_target *target,
					 const struct td_layout *layout)
{
	struct td_bytes text = { (uint8_t *)layout->description.data, layout->description.size };
	return td_error_wrap(td_pack_bytes(target, "trace.json", text), "cannot save trace.json");
}

struct contents {
	const struct td_layout *layout;
	const struct td_files *files;
};

static struct td_error *save_contents(const struct td_pack_target *target, const void *context)
{
	const struct contents *contents = context;
	if (contents->layout->description.size)
		TD_TRY(save_description(target, contents->layout));
	return save_files(target, contents->layout, contents->files);
}

struct td_error *td_save_archive(const struct td_bundle *bundle, const struct td_files *files,
				 const struct td_save_options *options, struct td_writer *out)
{
	TD_CLEANUP(td_layout_deinit)
	struct td_layout layout = { .has_memory = options->has_memory };
	TD_TRY(td_layout_init(&layout, bundle, files, options->compact));
	return td_pack(options->format, save_contents, &(struct contents){ &layout, files }, out);
}

struct td_error *td_save_bundle(const struct td_pack_target *target, const struct td_bundle *bundle,
				const struct td_files *files)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { .has_memory = true };
	TD_TRY(td_layout_init(&layout, bundle, files, false));
	return save_contents(target, &(struct contents){ &layout, files });
}

struct td_error *td_save_listing(const struct td_pack_target *target,
				 const struct td_listing *listing, const struct td_files *files)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { 0 };
	td_vec_each (entry, &listing->entries) {
		TD_TRY(td_vec_push(&layout.files, (struct td_layout_file){ .key = entry->key }));
		TD_TRY_ALLOC(td_vec_last(&layout.files)->path, strdup(entry->path));
	}
	return save_files(target, &layout, files);
}

struct folder {
	int dir_fd, file_fd;
	bool is_private; // the next file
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
	folder->file_fd = openat(folder->dir_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				 folder->is_private ? 0600 : 0666);
	return folder->file_fd < 0 ? td_error_os("cannot create the file") : NULL;
}

static struct td_error *write_file(void *context, const void *data, size_t size)
{
	return td_write_all(((struct folder *)context)->file_fd, data, size);
}

// A file that was made with O_TMPFILE belongs to nobody else, so it needs only a name.
static bool adopt(const struct folder *folder, const char *path, int fd)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = make_parents(folder->dir_fd, path);
	TD_AUTO_FREE char *source = td_format("/proc/self/fd/%d", fd);
	return !err && source &&
	       linkat(AT_FDCWD, source, folder->dir_fd, path, AT_SYMLINK_FOLLOW) == 0;
}

// As save_file() does, but the bytes stay in the kernel.
static struct td_error *place_file(const struct td_pack_target *target,
				   const struct td_layout *layout,
				   const struct td_layout_file *file, const struct td_files *files)
{
	if (!file->key || file->is_filtered)
		return save_file(target, layout, file, files);
	struct folder *folder = target->context;
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, file->key, &fd));
	struct stat st;
	if (fstat(fd, &st) < 0)
		return td_error_os("cannot read the file");
	if (!st.st_nlink && adopt(folder, file->path, fd))
		return NULL;
	folder->is_private = file->is_private;
	TD_TRY(begin_file(folder, file->path, (uint64_t)st.st_size));
	folder->is_private = false;
	for (off_t done = 0; done < st.st_size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(
			sendfile(folder->file_fd, fd, &done, (size_t)(st.st_size - done)));
		if (sent < 0)
			return td_error_os("cannot write");
		if (sent == 0)
			return td_error_new(TD_UNAVAILABLE, "the file shrank while it was read");
	}
	return NULL;
}

struct td_error *td_save_folder(const struct td_bundle *bundle, const struct td_files *files,
				bool has_memory, const char *path)
{
	TD_CLEANUP(td_layout_deinit) struct td_layout layout = { .has_memory = has_memory };
	TD_TRY(td_layout_init(&layout, bundle, files, false));
	TD_TRY(make_parents(AT_FDCWD, path));
	if (mkdir(path, 0777) < 0 && errno != EEXIST)
		return td_error_os("cannot create the folder '%s'", path);
	TD_CLEANUP(folder_deinit) struct folder folder = { .file_fd = -1 };
	folder.dir_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (folder.dir_fd < 0)
		return td_error_os("cannot open the folder '%s'", path);
	const struct td_pack_target target = { begin_file, write_file, &folder };
	// The description comes last, so that a save that fails does not look like a bundle.
	td_vec_each (file, &layout.files)
		TD_TRY(td_error_wrap(place_file(&target, &layout, file, files), "cannot save %s",
				     file->path));
	TD_TRY(save_description(&target, &layout));
	return end_file(&folder);
}
