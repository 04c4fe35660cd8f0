#include "trace/bundle/description.h"

#include <ctype.h>

#include "base/json.h"
#include "trace/bundle/reader.h"
#include "trace/symbols/elf.h"

struct output {
	struct td_json json;
	const struct td_bundle *bundle;
	const struct td_description_export *export; // NULL for a stored description
	bool has_table; // LLDB's lists cannot say it all, and only restate the table
};

static bool fits_lldb(const struct output *out, const struct td_space *space, size_t *modules_seen)
{
	td_vec_each (mapping, &space->mappings) {
		if (mapping->length || mapping->file_offset || mapping->from_tsc ||
		    mapping->until_tsc || mapping->module > *modules_seen)
			return false;
		bool needs_file = out->export || space == &out->bundle->kernel;
		if (needs_file && !out->bundle->modules.items[mapping->module].file)
			return false;
		if (mapping->module == *modules_seen) // its first mapping
			++*modules_seen;
	}
	return true;
}

static bool modules_are_distinct(const struct td_bundle *bundle)
{
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	td_vec_each (module, &bundle->modules)
		td_error_free(td_map_put(&seen, td_module_hash(module), 0));
	return seen.count == bundle->modules.count;
}

// Whether LLDB's lists alone would read back as the same modules and mappings, in the same order.
static bool lists_suffice(const struct output *out)
{
	const struct td_bundle *bundle = out->bundle;
	size_t seen = 0;
	if (bundle->kernel.mappings.count != (bundle->mode == TD_KERNEL) ||
	    !fits_lldb(out, &bundle->kernel, &seen))
		return false;
	td_vec_each (process, &bundle->processes)
		if (!fits_lldb(out, &process->space, &seen))
			return false;
	return seen == bundle->modules.count && modules_are_distinct(bundle);
}

static void write_text(struct td_json *json, const char *key, const char *text)
{
	if (text)
		td_json_string(json, key, text);
}

static const char *path_of(void *context, char *const *key)
{
	const struct output *out = context;
	return out->export ? out->export->path(out->export->context, key) : *key;
}

static void write_path(struct output *out, const char *name, char *const *key)
{
	write_text(&out->json, name, path_of(out, key));
}

// As LLDB prints it.
static void write_uuid(struct td_json *json, const char *build_id)
{
	if (!build_id)
		return;
	char text[3 * TD_BUILD_ID_MAX_BYTES + 1];
	size_t length = 0;
	for (size_t i = 0; build_id[i] && i / 2 < TD_BUILD_ID_MAX_BYTES; i++) {
		if (i == 8 || i == 12 || i == 16 || (i >= 20 && (i - 20) % 12 == 0))
			text[length++] = '-';
		text[length++] = (char)toupper((uint8_t)build_id[i]);
	}
	text[length] = '\0';
	td_json_string(json, "uuid", text);
}

static void write_module(struct output *out, const struct td_module *module)
{
	td_json_string(&out->json, "systemPath", module->system_path);
	write_path(out, "file", &module->file);
	write_uuid(&out->json, module->build_id);
}

static void write_mappings(struct td_json *json, const char *key, const struct td_space *space)
{
	td_json_begin_array(json, key);
	td_vec_each (mapping, &space->mappings) {
		td_json_begin_object(json, NULL);
		td_json_u64(json, "module", mapping->module);
		td_json_address(json, "address", mapping->address);
		if (mapping->length || mapping->file_offset) {
			td_json_address(json, "length", mapping->length);
			td_json_address(json, "fileOffset", mapping->file_offset);
		}
		if (mapping->from_tsc)
			td_json_wide(json, "fromTsc", mapping->from_tsc);
		if (mapping->until_tsc)
			td_json_wide(json, "untilTsc", mapping->until_tsc);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

// Returns false if LLDB cannot be given the mapping.
static bool find_load_address(const struct output *out, const struct td_mapping *mapping,
			      uint64_t *ret)
{
	*ret = mapping->address;
	if (!out->export)
		return !out->has_table;
	if (!out->bundle->modules.items[mapping->module].file)
		return false;
	return !mapping->length || out->export->load_address(out->export->context, mapping, ret);
}

static void write_lldb_modules(struct output *out, const struct td_space *space)
{
	struct td_json *json = &out->json;
	TD_CLEANUP(td_map_free) struct td_map listed = { 0 };
	td_json_begin_array(json, "modules");
	td_vec_each (mapping, &space->mappings) {
		const struct td_module *module = &out->bundle->modules.items[mapping->module];
		uint64_t address;
		// LLDB places a module once, however many pieces of it were mapped.
		if ((mapping->length && td_map_get(&listed, mapping->module) != TD_NONE) ||
		    !find_load_address(out, mapping, &address))
			continue;
		td_error_free(td_map_put(&listed, mapping->module, 0)); // at worst, listed twice
		td_json_begin_object(json, NULL);
		write_module(out, module);
		td_json_address(json, "loadAddress", address);
		if (out->has_table || module->debug_file) {
			td_json_begin_object(json, "tracedepot");
			if (out->has_table)
				td_json_u64(json, "mapping",
					    (size_t)(mapping - space->mappings.items));
			else
				write_path(out, "debugFile", &module->debug_file);
			td_json_end_object(json);
		}
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

static void write_stream(struct output *out, const struct td_stream *stream, const char *name)
{
	struct td_json *json = &out->json;
	write_path(out, "iptTrace", &stream->file);
	if (!name && !stream->losses.count && !stream->has_wrapped)
		return;
	td_json_begin_object(json, "tracedepot");
	write_text(json, "name", name);
	if (stream->has_wrapped)
		td_json_bool(json, "wrapped", true);
	if (stream->losses.count) {
		td_json_begin_array(json, "losses");
		td_vec_each (loss, &stream->losses) {
			td_json_begin_object(json, NULL);
			td_json_u64(json, "offset", loss->offset);
			td_json_u64(json, "bytes", loss->bytes);
			td_json_end_object(json);
		}
		td_json_end_array(json);
	}
	td_json_end_object(json);
}

static void write_process_extension(struct output *out, const struct td_process *process)
{
	struct td_json *json = &out->json;
	if (!out->has_table && !process->exec_tscs.count)
		return;
	td_json_begin_object(json, "tracedepot");
	if (out->has_table)
		write_mappings(json, "mappings", &process->space);
	if (process->exec_tscs.count) {
		td_json_begin_array(json, "execTscs");
		td_vec_each (tsc, &process->exec_tscs)
			td_json_wide(json, NULL, *tsc);
		td_json_end_array(json);
	}
	td_json_end_object(json);
}

static void write_processes(struct output *out)
{
	struct td_json *json = &out->json;
	td_json_begin_array(json, "processes");
	td_vec_each (process, &out->bundle->processes) {
		td_json_begin_object(json, NULL);
		td_json_u64(json, "pid", process->pid);
		write_text(json, "triple", process->triple);
		td_json_begin_array(json, "threads");
		td_vec_each (thread, &process->threads) {
			td_json_begin_object(json, NULL);
			td_json_u64(json, "tid", thread->tid);
			write_stream(out, &thread->stream, thread->name);
			td_json_end_object(json);
		}
		td_json_end_array(json);
		write_lldb_modules(out, &process->space);
		write_process_extension(out, process);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

static bool find_kernel_address(const struct output *out, uint64_t *ret)
{
	const struct td_space *space = &out->bundle->kernel;
	return space->mappings.count && find_load_address(out, space->mappings.items, ret);
}

static void write_kernel(struct output *out)
{
	struct td_json *json = &out->json;
	const struct td_space *space = &out->bundle->kernel;
	uint64_t address;
	td_json_begin_object(json, "kernel");
	if (find_kernel_address(out, &address)) {
		const struct td_module *image =
			&out->bundle->modules.items[space->mappings.items[0].module];
		write_path(out, "file", &image->file);
		td_json_address(json, "loadAddress", address);
		td_json_begin_object(json, "tracedepot");
		if (out->has_table) {
			td_json_u64(json, "mapping", 0);
		} else {
			td_json_string(json, "systemPath", image->system_path);
			write_uuid(json, image->build_id);
			write_path(out, "debugFile", &image->debug_file);
		}
	} else {
		td_json_string(json, "file", TD_KERNEL_PLACEHOLDER);
		td_json_begin_object(json, "tracedepot");
		td_json_bool(json, "placeholder", true);
	}
	td_json_end_object(json);
	td_json_end_object(json);
}

static void write_cpus(struct output *out)
{
	td_json_begin_array(&out->json, "cpus");
	td_vec_each (cpu, &out->bundle->cpus) {
		td_json_begin_object(&out->json, NULL);
		td_json_u64(&out->json, "id", cpu->id);
		write_path(out, "contextSwitchTrace", &cpu->switches_file);
		write_stream(out, &cpu->stream, NULL);
		td_json_end_object(&out->json);
	}
	td_json_end_array(&out->json);
}

static void write_cpu_info(struct td_json *json, const struct td_cpu_info *info)
{
	td_json_begin_object(json, "cpuInfo");
	td_json_string(json, "vendor", info->is_intel ? "GenuineIntel" : "Unknown");
	td_json_u64(json, "family", info->family);
	td_json_u64(json, "model", info->model);
	td_json_u64(json, "stepping", info->stepping);
	td_json_end_object(json);
}

static void write_conversion(struct td_json *json, const struct td_clock *clock)
{
	td_json_begin_object(json, "tscPerfZeroConversion");
	td_json_u64(json, "timeMult", TD_MAX(clock->time_mult, 1));
	td_json_u64(json, "timeShift", clock->time_shift);
	td_json_wide(json, "timeZero", clock->time_zero);
	if (!clock->time_mult) {
		td_json_begin_object(json, "tracedepot");
		td_json_bool(json, "placeholder", true);
		td_json_end_object(json);
	}
	td_json_end_object(json);
}

static bool has_packet_clock(const struct td_clock *clock)
{
	return clock->mtc_period || clock->ctc_ratio_numerator || clock->ctc_ratio_denominator ||
	       clock->nominal_ratio;
}

static void write_packet_clock(struct td_json *json, const struct td_clock *clock)
{
	td_json_begin_object(json, "clock");
	td_json_u64(json, "mtcPeriod", clock->mtc_period);
	td_json_u64(json, "ctcRatioNumerator", clock->ctc_ratio_numerator);
	td_json_u64(json, "ctcRatioDenominator", clock->ctc_ratio_denominator);
	td_json_u64(json, "nominalRatio", clock->nominal_ratio);
	td_json_end_object(json);
}

static void write_filters(struct td_json *json, const struct td_bundle *bundle)
{
	td_json_begin_array(json, "addressFilters");
	td_vec_each (filter, &bundle->filters) {
		td_json_begin_object(json, NULL);
		if (filter->path)
			td_json_string(json, "systemPath", filter->path);
		td_json_address(json, "start", filter->start);
		td_json_address(json, "size", filter->size);
		td_json_bool(json, "stops", filter->stops);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

static void write_recording(struct td_json *json, const struct td_recording *recording)
{
	td_json_begin_object(json, "recording");
	td_recording_each (fact, recording)
		td_json_fact(json, &fact);
	td_json_end_object(json);
}

static void write_module_table(struct output *out)
{
	td_json_begin_array(&out->json, "modules");
	td_vec_each (module, &out->bundle->modules) {
		td_json_begin_object(&out->json, NULL);
		write_module(out, module);
		write_path(out, "debugFile", &module->debug_file);
		td_json_end_object(&out->json);
	}
	td_json_end_array(&out->json);
	if (out->bundle->kernel.mappings.count)
		write_mappings(&out->json, "kernelMappings", &out->bundle->kernel);
}

static void write_supplements(struct output *out)
{
	td_json_begin_array(&out->json, "supplements");
	td_vec_each (supplement, &out->bundle->supplements) {
		if (!supplement->build_id && !supplement->debug_file)
			continue;
		td_json_begin_object(&out->json, NULL);
		write_uuid(&out->json, supplement->build_id);
		write_path(out, "file", &supplement->debug_file);
		td_json_end_object(&out->json);
	}
	td_json_end_array(&out->json);
}

static void write_root_extension(struct output *out)
{
	const struct td_bundle *bundle = out->bundle;
	bool has_labels = out->export && (bundle->labels.name || bundle->labels.tags.count);
	if (!has_labels && !out->has_table && !has_packet_clock(&bundle->clock) &&
	    !bundle->filters.count && td_recording_is_empty(&bundle->recording) &&
	    !bundle->warnings.list.count && !bundle->patches_file && !bundle->supplements.count &&
	    td_attachments_are_empty(&bundle->attachments))
		return;
	td_json_begin_object(&out->json, "tracedepot");
	if (has_labels)
		td_labels_write(&out->json, &bundle->labels);
	if (has_packet_clock(&bundle->clock))
		write_packet_clock(&out->json, &bundle->clock);
	if (bundle->filters.count)
		write_filters(&out->json, bundle);
	if (!td_recording_is_empty(&bundle->recording))
		write_recording(&out->json, &bundle->recording);
	if (bundle->warnings.list.count)
		td_json_warnings(&out->json, "warnings", &bundle->warnings);
	write_path(out, "patches", &bundle->patches_file);
	td_attachments_write(&out->json, &bundle->attachments, path_of, out);
	if (out->has_table)
		write_module_table(out);
	if (bundle->supplements.count)
		write_supplements(out);
	td_json_end_object(&out->json);
}

static void write_root(struct output *out)
{
	const struct td_bundle *bundle = out->bundle;
	out->has_table = !lists_suffice(out);
	td_json_begin_object(&out->json, NULL);
	td_json_string(&out->json, "type", "intel-pt");
	write_cpu_info(&out->json, &bundle->cpu_info);
	if (bundle->mode == TD_KERNEL)
		write_kernel(out);
	else
		write_processes(out);
	if (bundle->mode != TD_PER_THREAD)
		write_cpus(out);
	if (bundle->mode != TD_PER_THREAD || bundle->clock.time_mult)
		write_conversion(&out->json, &bundle->clock);
	write_root_extension(out);
	td_json_end_object(&out->json);
}

void td_description_write_stored(const struct td_bundle *bundle, struct td_writer *out)
{
	write_root(&(struct output){ .json = { .out = out }, .bundle = bundle });
}

void td_description_write_exported(const struct td_bundle *bundle,
				   const struct td_description_export *export,
				   struct td_writer *out)
{
	write_root(&(struct output){ { .out = out, .pretty = true }, bundle, export });
}

bool td_description_lacks_kernel(const struct td_bundle *bundle,
				 const struct td_description_export *export)
{
	const struct output out = { .bundle = bundle, .export = export };
	uint64_t address;
	return bundle->mode == TD_KERNEL && !find_kernel_address(&out, &address);
}

struct td_error *td_description_read_stored(struct td_bytes text, struct td_bundle *ret)
{
	TD_CLEANUP(td_reader_deinit) struct td_reader reader = { .is_stored = true };
	TD_TRY(td_reader_read(&reader, text));
	return td_reader_take_bundle(&reader, ret);
}
