#include "trace/kernel/index/build.h"

#include "base/text.h"
#include "trace/kernel/dump/recorder.h"
#include "trace/kernel/flight/tracefs.h"
#include "trace/kernel/index/chunks.h"
#include "trace/kernel/index/schema.h"
#include "trace/kernel/index/stored_flight.h"
#include "trace/kernel/layers/layers.h"

static void store_crash(const struct td_crash *crash, bool is_dump, const char *lack,
			struct td_index_db *db)
{
	struct td_index_row row =
		td_index_prepare(db,
				 "INSERT INTO kernel (version, is_dump, crashing_cpu, panic, lack)"
				 " VALUES (?, ?, nullif(?, -1), ?, ?)",
				 TD_INDEX_VERSION, is_dump, (uint64_t)crash->cpu);
	td_index_bind_text(&row, crash->panic);
	td_index_bind_text(&row, lack);
	td_index_finish(&row);
	row = td_index_prepare(db, "INSERT INTO log VALUES (nullif(?, ''))");
	td_index_bind_text(&row, crash->log);
	td_index_finish(&row);
}

static struct td_error *index_recording(const struct td_kernel_input *input,
					const struct td_files *files, struct td_index_db *db,
					struct td_index_summary *summary)
{
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	TD_TRY(td_kernel_input_read_flight(input, files, &summary->warnings, &flight));
	TD_CLEANUP(td_crash_deinit) struct td_crash crash = { .cpu = -1 };
	if (input->format == TD_TRACEFS)
		TD_TRY(td_tracefs_read_crash(&input->files, files, &crash));
	store_crash(&crash, false, NULL, db);
	TD_TRY(td_layers_index(
		db, NULL, NULL,
		"an ftrace recording has no layers: they are read from a kernel dump"));
	return td_flight_store(&flight, db);
}

static struct td_error *ask_for_vmlinux(const struct td_kernel_input *input, const char *cause,
					struct td_index_summary *summary)
{
	const char *build_id = input->vmlinux.build_id;
	TD_TRY_ALLOC(
		summary->needed_module,
		td_format(
			"%s; send the vmlinux of Linux %s with debug information%s%s to POST /v1/modules%s",
			cause, input->release ?: "(release unknown)",
			build_id ? ", whose build id is " : "", build_id ?: "",
			build_id ? "" : "?trace=ID&systemPath=vmlinux"));
	return td_warn(&summary->warnings, "missing-module", "%s", summary->needed_module);
}

// The dump's own symbols and types are quicker to read than DWARF, and cannot be another build's.
static struct td_error *load_types(const struct td_kernel_input *input,
				   const struct td_files *files, struct td_dump *dump,
				   struct td_index_summary *summary)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = td_dump_load(dump, -1);
	if (!err || err->code != TD_NOT_FOUND)
		return TD_TAKE(err);
	const char *key = input->vmlinux.debug_file ?: input->vmlinux.file;
	if (key) {
		TD_AUTO_CLOSE int fd = -1;
		TD_TRY(files->open(files->context, key, &fd));
		td_error_free(TD_TAKE(err));
		err = td_dump_load(dump, fd);
	}
	if (!err || (err->code != TD_NOT_FOUND && err->code != TD_INVALID))
		return TD_TAKE(err);
	return ask_for_vmlinux(input, err->message, summary);
}

static struct td_error *index_dump(const struct td_kernel_input *input,
				   const struct td_files *files, struct td_index_db *db,
				   struct td_index_summary *summary)
{
	TD_CLEANUP(td_dump_closep) struct td_dump *dump = NULL;
	TD_TRY(td_kernel_input_open_dump(input, files, &dump));
	TD_TRY(load_types(input, files, dump, summary));
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	TD_CLEANUP(td_crash_deinit) struct td_crash crash = { .cpu = -1 };
	if (!summary->needed_module) {
		TD_TRY(td_dump_read_flight(dump, &flight));
		TD_TRY(td_dump_read_crash(dump, &crash));
	} else if (input->release) {
		TD_TRY_ALLOC(flight.release, strdup(input->release));
	}
	TD_TRY(td_flight_store(&flight, db));
	store_crash(&crash, true, summary->needed_module, db);
	TD_TRY(td_layers_index(db, dump, &(struct td_layer_modules){ input, files, summary },
			       summary->needed_module));
	for (size_t i = 0; td_dump_warning(dump, i); i++)
		TD_TRY(td_warn(&summary->warnings, "incomplete-dump", "%s",
			       td_dump_warning(dump, i)));
	return NULL;
}

struct td_error *td_kernel_index_build(const struct td_kernel_input *input,
				       const struct td_files *files, const char *path,
				       struct td_index_summary *summary)
{
	TD_CLEANUP(td_index_close) struct td_index_db db = { 0 };
	TD_TRY(td_index_create(&db, path, td_kernel_schema, TD_LARGE_PAGES));
	TD_TRY(input->format == TD_KERNEL_DUMP ? index_dump(input, files, &db, summary) :
						 index_recording(input, files, &db, summary));
	TD_TRY(td_chunks_build(&db, summary));
	return td_index_commit(&db);
}
