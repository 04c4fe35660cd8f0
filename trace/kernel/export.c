#include "trace/kernel/export.h"

#include <string.h>

#include "trace/bundle/save.h"
#include "trace/kernel/flight/folder.h"
#include "trace/kernel/flight/tracefs.h"

struct saved_dump {
	const struct td_kernel_input *input;
	const struct td_files *files;
	const char *labels;
};

static struct td_error *save_dump(const struct td_pack_target *target, const void *context)
{
	const struct saved_dump *dump = context;
	const struct td_kernel_input *input = dump->input;
	TD_TRY(td_save_file(target, TD_SAVED_DUMP, dump->files, input->files.entries.items->key));
	const char *vmlinux = input->vmlinux.debug_file ?: input->vmlinux.file;
	if (vmlinux)
		TD_TRY(td_save_file(target, "vmlinux", dump->files, vmlinux));
	return td_pack_bytes(
		target, TD_SAVED_DUMP "." TD_LABELS_FILE,
		(struct td_bytes){ (const uint8_t *)dump->labels, strlen(dump->labels) });
}

struct td_error *td_kernel_save(const struct td_kernel_input *input, const struct td_files *files,
				const char *labels, enum td_archive_format format,
				struct td_writer *out)
{
	if (input->format == TD_KERNEL_DUMP)
		return td_pack(format, save_dump, &(struct saved_dump){ input, files, labels },
			       out);
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	TD_TRY(td_kernel_input_read_flight(input, files, &warnings, &flight));
	TD_CLEANUP(td_crash_deinit) struct td_crash crash = { .cpu = -1 };
	if (input->format == TD_TRACEFS)
		TD_TRY(td_tracefs_read_crash(&input->files, files, &crash));
	return td_flight_pack(&(struct td_folder_contents){ .flight = &flight,
							    .crash = &crash,
							    .has_metadata = true,
							    .has_symbols = true,
							    .labels = labels },
			      format, out);
}
