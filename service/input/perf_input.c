#include "service/input/perf_input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "service/input/folder.h"
#include "service/input/perf_binaries.h"
#include "trace/perf/data_file.h"
#include "trace/perf/import.h"

// A pipe is not opened, as that would disturb its writer.
bool td_is_perf_data(const char *path)
{
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	uint8_t magic[8];
	return read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	       td_perf_file_recognise((struct td_bytes){ magic, sizeof(magic) });
}

static struct td_error *add_file(struct td_input *input, const char *name, const char *path)
{
	struct stat status;
	if (stat(path, &status) < 0 || access(path, R_OK) < 0)
		return td_error_os("cannot read '%s'", path);
	return td_listing_add(&input->loose_files, name, path, (uint64_t)status.st_size);
}

static struct td_error *add_kcore(struct td_input *input, const char *folder, bool *ret_found)
{
	static const char *const names[] = { "kcore_dir/kcore", "kcore_dir/kallsyms" };
	TD_AUTO_FREE char *kcore_dir = NULL;
	TD_TRY_ALLOC(kcore_dir, td_format("%s/kcore_dir", folder));
	*ret_found = access(kcore_dir, F_OK) == 0;
	for (size_t i = 0; *ret_found && i < TD_COUNT(names); i++) {
		TD_AUTO_FREE char *path = NULL;
		TD_TRY_ALLOC(path, td_format("%s/%s", folder, names[i]));
		TD_TRY(td_folder_check_holds(folder, path));
		TD_TRY(add_file(input, names[i], path));
	}
	return NULL;
}

static struct td_error *check_folder(const char *path)
{
	TD_AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? td_error_os("cannot use '%s' as --symfs", path) : NULL;
}

struct td_error *td_perf_input_open(const char *data, const char *symfs, struct td_input *input)
{
	if (symfs)
		TD_TRY(check_folder(symfs));
	TD_TRY(add_file(input, "perf.data", data));
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(input->files.open(input->files.context, data, &fd));
	TD_AUTO_FREE char *release = NULL;
	TD_TRY(td_perf_outline(fd, &input->bundle, &release));

	TD_AUTO_FREE char *folder = NULL;
	TD_TRY_ALLOC(folder, td_format("%.*s.", (int)td_path_folder_length(data), data));
	TD_AUTO_FREE char *archive = NULL;
	TD_TRY_ALLOC(archive, td_format("%s.tar.bz2", data));
	TD_TRY(td_scratch_new(&input->scratch));
	struct td_perf_places places = { .symfs = symfs,
					 .beside = folder,
					 .archive = archive,
					 .scratch = input->scratch,
					 .release = release };
	if (td_text_equal(td_base_name(data), "data"))
		TD_TRY(add_kcore(input, folder, &places.has_kcore));
	input->is_perf_data = true;
	input->has_kcore = places.has_kcore;
	input->payload.bundle = &input->bundle;
	input->payload.loose_files = &input->loose_files;
	return td_perf_binaries_gather(&input->bundle, &places, &input->warnings);
}
