#include "service/input/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "service/input/folder.h"
#include "service/input/gather.h"
#include "service/input/perf_input.h"
#include "service/input/tracefs_input.h"
#include "service/output/print.h"
#include "trace/bundle/find.h"
#include "trace/bundle/unpack/archive.h"
#include "trace/perf/kernel.h"

// A tar file starts with a name, which could begin with a brace too.
static bool is_description(int fd)
{
	uint8_t start[4096];
	ssize_t size = pread(fd, start, sizeof(start), 0);
	struct td_bytes head = { start, (size_t)TD_MAX(size, 0) };
	return td_description_may_start(head) && !td_archive_is_tar(head);
}

static struct td_error *open_file(const char *path, int *fd)
{
	td_closep(fd);
	*fd = open(path, O_RDONLY | O_CLOEXEC);
	return *fd < 0 ? td_error_os("cannot read '%s'", path) : NULL;
}

static struct td_error *read_labels_beside(const char *path, struct td_input *input)
{
	TD_AUTO_FREE char *beside = NULL;
	TD_TRY_ALLOC(beside, td_format("%s." TD_LABELS_FILE, path));
	if (access(beside, F_OK) < 0)
		return NULL;
	TD_CLEANUP(td_file_unmap) struct td_bytes text = { 0 };
	TD_TRY(td_files_map(&input->files, beside, &text));
	return td_error_wrap(td_labels_parse(text, &input->labels), "'%s'", beside);
}

static struct td_error *open_gathered(const char *path, const char *description, const char *symfs,
				      struct td_input *input)
{
	TD_CLEANUP(td_local_recording_deinit) struct td_local_recording recording = { 0 };
	TD_TRY(td_gather(path, description, &input->warnings, &recording, &input->bundle));
	switch (recording.kind) {
	case TD_CHOICE_BUNDLE:
		input->payload.bundle = &input->bundle;
		return NULL;
	case TD_CHOICE_PERF_DATA:
		return td_perf_input_open(recording.path, symfs ?: path, input);
	case TD_CHOICE_TRACEFS:
		return td_tracefs_input_open(recording.path, input);
	default:
		TD_TRY(open_file(recording.path, &input->payload.fd));
		return read_labels_beside(recording.path, input);
	}
}

static struct td_error *open_path(const char *path, const char *description, const char *symfs,
				  struct td_input *input)
{
	int *fd = &input->payload.fd;
	if (td_text_equal(path, "-")) {
		if (isatty(STDIN_FILENO))
			return td_error_new(TD_BAD_ARGUMENT,
					    "'-' reads an archive from a pipe, not a terminal");
		*fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
		return *fd < 0 ? td_error_os("cannot read standard input") : NULL;
	}
	if (td_is_perf_data(path))
		return td_perf_input_open(path, symfs, input);
	TD_TRY(open_file(path, fd));
	struct stat status;
	if (fstat(*fd, &status) < 0)
		return td_error_os("cannot read '%s'", path);
	// By its name too, so that a broken one gets the position of its syntax error.
	if (!S_ISDIR(status.st_mode) && !is_description(*fd) && !td_ends_with(path, ".json"))
		return read_labels_beside(path, input);
	td_closep(fd);
	return open_gathered(path, description, symfs, input);
}

struct td_error *td_input_open(const struct td_arguments *arguments, struct td_input **ret)
{
	TD_CLEANUP(td_input_closep) struct td_input *input = NULL;
	TD_TRY_ALLOC(input, malloc(sizeof(*input)));
	*input = (struct td_input){ .payload.fd = -1, .dir_fd = AT_FDCWD };
	input->files = td_files_in_folder(&input->dir_fd);
	input->payload.files = &input->files;
	const char *path = arguments->operands.items[0];
	const char *description = td_option_text(arguments, "description");
	const char *symfs = td_option_text(arguments, "symfs");
	TD_TRY(open_path(path, description, symfs, input));
	if (symfs && !input->is_perf_data)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--symfs is for a perf.data, or a folder with one; unpack one that is compressed or in an archive");
	*ret = TD_TAKE(input);
	return NULL;
}

void td_input_close(struct td_input *input)
{
	td_closep(&input->payload.fd);
	td_warnings_deinit(&input->warnings);
	td_bundle_deinit(&input->bundle);
	td_labels_deinit(&input->labels);
	td_listing_deinit(&input->loose_files);
	td_scratch_freep(&input->scratch);
	free(input);
}

static struct td_error *warn_of_module(struct td_input *input, const struct td_module *module)
{
	const char *path = module->system_path;
	if (!input->payload.loose_files)
		return td_warn(&input->warnings, "missing-module",
			       "%s is missing: its code decodes only if the server has it", path);
	if (td_perf_is_kernel(module))
		return td_warn(&input->warnings, "missing-module",
			       "the kernel's code was not found; record with perf record --kcore");
	if (module->build_id)
		return td_warn(
			&input->warnings, "missing-module",
			"%s (build id %s) was not found; unless the server has it, give --symfs, or send it later to POST /v1/modules",
			path, module->build_id);
	return td_warn(
		&input->warnings, "missing-module",
		"%s has no build id in the perf.data, and was not found; give --symfs, or send it later to POST /v1/modules?trace=ID&systemPath=PATH",
		path);
}

struct td_error *td_input_warn_of_missing_modules(struct td_input *input)
{
	td_vec_each (module, &input->bundle.modules)
		if (!module->file && !td_perf_is_kernel_module(module) &&
		    !(input->has_kcore && td_perf_is_kernel(module)))
			TD_TRY(warn_of_module(input, module));
	return input->has_kcore ? NULL :
				  td_perf_warn_of_kernel_modules(&input->bundle, &input->warnings);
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

void td_input_print_warnings(const struct td_input *input, struct json_object *reply)
{
	td_vec_each (warning, &input->warnings.list)
		if (!has_warning(reply, warning->code))
			td_print_warning(warning->code, warning->detail);
	td_print_warnings(reply);
}
