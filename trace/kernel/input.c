#include "trace/kernel/input.h"

#include "base/json_parse.h"
#include "base/text.h"
#include "trace/kernel/dat/dat.h"
#include "trace/kernel/dump/dump.h"
#include "trace/kernel/flight/tracefs.h"

#define FORMAT_KEY "kernelFormat"

static const char *const format_names[] = {
	[TD_TRACEFS] = "tracefs",
	[TD_TRACE_DAT] = "trace.dat",
	[TD_KERNEL_DUMP] = "dump",
};

void td_kernel_input_deinit(struct td_kernel_input *input)
{
	td_listing_deinit(&input->files);
	free(input->release);
	td_module_deinit(&input->vmlinux);
	td_vec_each (module, &input->executables)
		td_module_deinit(module);
	td_vec_free(&input->executables);
	*input = (struct td_kernel_input){ 0 };
}

const char *td_kind_name(enum td_kernel_format format)
{
	if (format == TD_NOT_KERNEL)
		return "intel-pt";
	return format == TD_KERNEL_DUMP ? "kernel-dump" : "ftrace";
}

void td_kernel_input_write(const struct td_kernel_input *input, struct td_writer *out)
{
	struct td_json json = { out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, FORMAT_KEY, format_names[input->format]);
	td_json_string(&json, "release", input->release);
	td_json_string(&json, "systemPath", input->vmlinux.system_path);
	td_json_string(&json, "buildId", input->vmlinux.build_id);
	td_json_string(&json, "vmlinux", input->vmlinux.file);
	td_json_begin_array(&json, "files");
	td_vec_each (entry, &input->files.entries) {
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "path", entry->path);
		td_json_string(&json, "key", entry->key);
		td_json_u64(&json, "size", entry->size);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_end_object(&json);
}

bool td_kernel_input_recognise(struct td_bytes text)
{
	static const char start[] = "{\"" FORMAT_KEY "\"";
	return text.size >= strlen(start) && memcmp(text.data, start, strlen(start)) == 0;
}

static struct td_error *copy_member(struct json_object *object, const char *key, char **ret)
{
	const char *text = td_get_string(object, key);
	if (text)
		TD_TRY_ALLOC(*ret, strdup(text));
	return NULL;
}

struct td_error *td_kernel_input_read(struct td_bytes text, struct td_kernel_input *input)
{
	TD_AUTO_JSON struct json_object *top = NULL;
	TD_TRY(td_json_parse_own((const char *)text.data, &top));
	for (size_t i = TD_TRACEFS; i < TD_COUNT(format_names); i++)
		if (td_text_equal(td_get_string(top, FORMAT_KEY), format_names[i]))
			input->format = (enum td_kernel_format)i;
	struct json_object *files = td_get_member(top, "files", json_type_array);
	if (!input->format || !td_get_length(files))
		return td_error_new(TD_INTERNAL, "the trace's stored description cannot be read");
	for (size_t i = 0; i < td_get_length(files); i++) {
		struct json_object *file = json_object_array_get_idx(files, i);
		TD_TRY(td_listing_add(&input->files, td_get_string(file, "path") ?: "",
				      td_get_string(file, "key") ?: "",
				      td_get_u64(file, "size", 0)));
	}
	td_listing_sort(&input->files);
	TD_TRY(copy_member(top, "release", &input->release));
	TD_TRY(copy_member(top, "systemPath", &input->vmlinux.system_path));
	TD_TRY(copy_member(top, "buildId", &input->vmlinux.build_id));
	return copy_member(top, "vmlinux", &input->vmlinux.file);
}

struct td_error *td_kernel_input_open_dump(const struct td_kernel_input *input,
					   const struct td_files *files, struct td_dump **ret)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, input->files.entries.items->key, &fd));
	return td_dump_open(fd, ret);
}

struct td_error *td_kernel_input_read_flight(const struct td_kernel_input *input,
					     const struct td_files *files,
					     struct td_warnings *warnings, struct td_flight *flight)
{
	if (input->format == TD_TRACEFS)
		return td_tracefs_read(&input->files, files, warnings, flight);
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(files->open(files->context, input->files.entries.items->key, &fd));
	return td_dat_read(fd, warnings, flight);
}
