#include "trace/kernel/export.h"

#include "trace/bundle/save.h"
#include "trace/kernel/flight/folder.h"
#include "trace/kernel/flight/tracefs.h"

static struct td_error *save_dump(const struct td_kernel_input *input, const struct td_files *files,
				  enum td_archive_format format, struct td_writer *out)
{
	TD_CLEANUP(td_listing_deinit) struct td_listing listing = { 0 };
	TD_TRY(td_listing_add(&listing, TD_SAVED_DUMP, input->files.entries.items->key, 0));
	const char *vmlinux = input->vmlinux.debug_file ?: input->vmlinux.file;
	if (vmlinux)
		TD_TRY(td_listing_add(&listing, "vmlinux", vmlinux, 0));
	return td_save_listing(&listing, files, format, out);
}

struct td_error *td_kernel_save(const struct td_kernel_input *input, const struct td_files *files,
				enum td_archive_format format, struct td_writer *out)
{
	if (input->format == TD_KERNEL_DUMP)
		return save_dump(input, files, format, out);
	TD_CLEANUP(td_warnings_deinit) struct td_warnings warnings = { 0 };
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	TD_TRY(td_kernel_input_read_flight(input, files, &warnings, &flight));
	TD_CLEANUP(td_crash_deinit) struct td_crash crash = { .cpu = -1 };
	if (input->format == TD_TRACEFS)
		TD_TRY(td_tracefs_read_crash(&input->files, files, &crash));
	return td_flight_pack(&(struct td_folder_contents){ &flight, &crash, true, true }, format,
			      out);
}
