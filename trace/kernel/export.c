// /tracing and /bundle
#include "trace/kernel/export.h"

#include "base/text.h"
#include "trace/bundle/save.h"
#include "trace/kernel/dat/dat.h"
#include "trace/kernel/flight/folder.h"
#include "trace/kernel/flight/tracefs.h"
#include "trace/kernel/query/kernel.h"
#include "trace/kernel/query/questions.h"
#include "trace/query/trace.h"

static struct td_error *copy_column(const struct td_index_row *row, int column, char **ret)
{
	if (td_index_text(row, column))
		TD_TRY_ALLOC(*ret, strdup(td_index_text(row, column)));
	return NULL;
}

static struct td_error *load_crash(struct td_index_db *db, struct td_crash *crash)
{
	td_index_each (
		row, db,
		"SELECT lack, panic, (SELECT text FROM log), ifnull(crashing_cpu, -1) FROM kernel") {
		if (td_index_text(&row, 0))
			return td_error_new(TD_CONFLICT, "%s", td_index_text(&row, 0));
		crash->cpu = (int32_t)td_index_u64(&row, 3);
		return copy_column(&row, 1, &crash->panic) ?: copy_column(&row, 2, &crash->log);
	}
	return td_index_check(db);
}

struct td_error *td_query_tracing(const struct td_query *query)
{
	const struct td_kernel *kernel = query->trace->kernel;
	TD_CLEANUP(td_crash_deinit) struct td_crash crash = { .cpu = -1 };
	TD_TRY(load_crash(kernel->db, &crash));
	if (td_text_equal(td_get_string(query->args, "format"), "trace.dat"))
		return td_dat_write(&kernel->flight, query->out);
	const struct td_folder_contents contents = {
		.flight = &kernel->flight,
		.crash = &crash,
		.has_metadata = td_get_bool(query->args, "metadata", false),
		.has_symbols = td_get_bool(query->args, "symbols", false),
	};
	return td_flight_pack(&contents, TD_TAR, query->out);
}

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
