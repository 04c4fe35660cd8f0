#include "collector/software/code_files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/software/snapshot.h"

#define MAX_OPEN_FILES 256

void td_code_files_deinit(struct td_code_files *files)
{
	td_vec_each (file, &files->list) {
		free(file->path);
		td_closep(&file->fd);
	}
	td_vec_free(&files->list);
	td_map_free(&files->by_hash);
}

static bool is_unchanged(const struct td_code_file *file, const struct stat *status)
{
	struct td_file_identity now = td_file_identify(status);
	return !memcmp(&now, &file->identity, sizeof(now));
}

struct td_error *td_code_files_find(struct td_code_files *files, const char *path,
				    struct td_file_identity identity, uint32_t *ret)
{
	uint64_t hash = td_map_hash(path, strlen(path)) ^ td_map_hash(&identity, sizeof(identity));
	*ret = td_map_get(&files->by_hash, hash);
	if (*ret != TD_NONE)
		return NULL;
	TD_TRY(td_vec_reserve(&files->list, 1));
	struct td_code_file file = { .identity = identity, .fd = -1 };
	TD_TRY_ALLOC(file.path, strdup(path));
	if (files->list.count < MAX_OPEN_FILES)
		file.fd = open(file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	*ret = (uint32_t)files->list.count;
	files->list.items[files->list.count++] = file;
	return td_map_put(&files->by_hash, hash, *ret);
}

static struct td_error *describe(const struct td_code_file *file, const char *folder, size_t index,
				 struct td_module *module)
{
	struct stat status;
	bool is_in_place = !stat(file->path, &status) && is_unchanged(file, &status);
	bool is_held = !fstat(file->fd, &status) && is_unchanged(file, &status);
	// The suffix keeps whatever is at the path now from being taken for it.
	TD_TRY_ALLOC(module->system_path,
		     td_format("%s%s", file->path, is_in_place || is_held ? "" : " (deleted)"));
	if (is_in_place || !is_held)
		return NULL;
	TD_CLEANUP(td_file_unmap) struct td_bytes bytes = { 0 };
	TD_TRY(td_file_map(file->fd, &bytes));
	TD_TRY_ALLOC(module->file, td_format("%s/replaced-%zu", folder, index));
	return td_snapshot_write(module->file, bytes.data, bytes.size);
}

struct td_error *td_code_files_describe(const struct td_code_files *files, const char *folder,
					struct td_bundle *bundle)
{
	TD_TRY(td_vec_resize(&bundle->modules, files->list.count));
	for (size_t i = 0; i < files->list.count; i++)
		TD_TRY(describe(&files->list.items[i], folder, i, &bundle->modules.items[i]));
	return NULL;
}
