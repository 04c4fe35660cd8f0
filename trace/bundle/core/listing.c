#include "trace/bundle/core/listing.h"

#include <inttypes.h>

#include "trace/bundle/core/core.h"

void td_cores_write(struct td_json *json, const struct td_attachments *attachments,
		    td_key_namer *name, void *context)
{
	if (!attachments->cores.count)
		return;
	td_json_begin_array(json, "memory");
	td_vec_each (core, &attachments->cores) {
		td_json_begin_object(json, NULL);
		td_json_u64(json, "pid", core->pid);
		td_json_string(json, "file", name(context, &core->file));
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

void td_cores_read(struct td_reader *reader, struct td_field array)
{
	__auto_type cores = &reader->bundle.attachments.cores;
	size_t count = td_field_length(array);
	if (count > TD_MAX_CORES) {
		td_field_fault(array, "there are %zu items, and the limit is %d", count,
			       TD_MAX_CORES);
		return;
	}
	td_faults_ok(array.faults, td_vec_resize(cores, count));
	for (size_t i = 0; i < cores->count; i++) {
		struct td_core_file *core = &cores->items[i];
		struct td_field object = td_field_object(td_field_item(array, i));
		struct td_field pid = td_field_required(object, "pid");
		td_read_data_path(reader, td_field_required(object, "file"), TD_CORE_FILE,
				  &core->file);
		if (!td_field_integer(pid, 0, UINT32_MAX, &core->pid))
			continue;
		for (size_t j = 0; j < i; j++)
			if (cores->items[j].pid == core->pid)
				td_field_fault(pid, "this process is listed twice; keep one entry");
	}
}

struct td_error *td_cores_check(const struct td_reader *reader, const struct td_data_use *use,
				struct td_bytes file, bool is_outside)
{
	// A description must not fetch the secrets of another recording.
	if (is_outside)
		return td_error_new(TD_INVALID,
				    "it leads out of the bundle's folder; copy the file in");
	TD_CLEANUP(td_core_deinit) struct td_core core = { 0 };
	TD_TRY(td_core_read(file, &core));
	td_vec_each (listed, &reader->bundle.attachments.cores)
		if (&listed->file == use->file && listed->pid != core.pid)
			return td_error_new(TD_INVALID,
					    "it is of process %" PRIu64 ", not %" PRIu64, core.pid,
					    listed->pid);
	if (!td_bundle_process(&reader->bundle, core.pid))
		return td_error_new(TD_INVALID, "its process, %" PRIu64 ", is not listed",
				    core.pid);
	return NULL;
}

void td_cores_settle(struct td_bundle *bundle)
{
	__auto_type cores = &bundle->attachments.cores;
	size_t kept = 0;
	td_vec_each (core, cores)
		if (core->file)
			cores->items[kept++] = *core;
	cores->count = kept;
	bundle->recording.has_memory = kept;
}
