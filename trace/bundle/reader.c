#include "trace/bundle/reader.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/mask.h"
#include "base/text.h"
#include "trace/bundle/document.h"

#define MAX_SUSPICIONS 10

// The current spelling of a key, unless only the older one is there.
static const char *spelling(struct td_field object, const char *current, const char *older)
{
	bool is_old = !json_object_object_get(object.value, current) &&
		      json_object_object_get(object.value, older);
	return is_old ? older : current;
}

// Whether `found` is `key` but for case, spaces and punctuation.
static bool resembles(const char *found, const char *key)
{
	for (; *found; found++)
		if (isalnum((uint8_t)*found) &&
		    tolower((uint8_t)*found) != tolower((uint8_t)*key++))
			return false;
	return !*key;
}

struct td_field td_reader_optional(struct td_reader *reader, struct td_field object,
				   const char *key)
{
	struct td_field field = td_field_optional(object, key);
	if (field.value || !object.value || !reader->warnings)
		return field;
	json_object_object_foreach (object.value, found, value) {
		if (value && resembles(found, key) && reader->suspicions++ < MAX_SUSPICIONS)
			td_faults_ok(object.faults,
				     td_warn(reader->warnings, "unknown-key",
					     "the key \"%s\" is ignored; is it meant to be %s?",
					     td_excerpt_of(found).text, field.pointer.text));
	}
	return field;
}

// From 2^63, doubles are 2048 apart, and print as 17 digits and then zeros.
static bool looks_rounded(uint64_t value)
{
	return value > INT64_MAX && value % 1000 == 0 && value % 2048 != 0;
}

bool td_reader_address(struct td_reader *reader, struct td_field field, uint64_t *ret)
{
	if (!td_field_address(field, ret))
		return false;
	if (reader->warnings && json_object_is_type(field.value, json_type_int) &&
	    looks_rounded(*ret) && reader->suspicions++ < MAX_SUSPICIONS)
		td_faults_ok(
			field.faults,
			td_warn(reader->warnings, "rounded-number",
				"%s is %" PRIu64
				", which looks rounded, as by jq or JavaScript; if so, restore the exact value, in quotes",
				field.pointer.text, *ret));
	return true;
}

static const char *trace_key(struct td_field object)
{
	return spelling(object, spelling(object, "iptTrace", "traceBuffer"), "traceFile");
}

static void read_header(struct td_reader *reader, struct td_field root)
{
	// Up to LLDB 14, these members sat in an object of their own.
	struct td_field header = root;
	if (!json_object_object_get(root.value, "type") &&
	    td_get_member(root.value, "trace", json_type_object))
		header = td_field_optional(root, "trace");

	struct td_field type = td_field_required(header, "type");
	const char *name = td_field_text(type);
	if (name && !td_text_equal(name, "intel-pt"))
		td_field_fault(
			type,
			"no trace plug-in matches the specified type: \"%s\"; expected \"intel-pt\"",
			td_excerpt_of(name).text);

	struct td_field cpu =
		td_field_object(td_field_required(header, spelling(header, "cpuInfo", "pt_cpu")));
	const char *vendor = td_field_text(td_field_required(cpu, "vendor"));
	struct td_cpu_info *info = &reader->bundle.cpu_info;
	info->is_intel = vendor && strcasestr(vendor, "intel");
	info->family = (uint16_t)td_field_up_to(td_field_required(cpu, "family"), UINT16_MAX);
	info->model = (uint8_t)td_field_up_to(td_field_required(cpu, "model"), UINT8_MAX);
	info->stepping = (uint8_t)td_field_up_to(td_field_required(cpu, "stepping"), UINT8_MAX);
}

static void read_conversion(struct td_reader *reader, struct td_field object)
{
	struct td_clock *clock = &reader->bundle.clock;
	uint64_t mult = 0, zero = 0;
	td_field_integer(td_field_required(object, "timeMult"), 1, UINT32_MAX, &mult);
	uint64_t shift = td_field_up_to(td_field_required(object, "timeShift"), 63);
	td_reader_address(reader, td_field_required(object, "timeZero"), &zero);
	if (td_field_bool(td_field_optional(td_field_extension(object), "placeholder")))
		return;
	clock->time_mult = (uint32_t)mult;
	clock->time_shift = (uint8_t)shift;
	clock->time_zero = zero;
}

static uint64_t read_unique_id(struct td_reader *reader, struct td_field field, uint64_t max,
			       struct td_map *seen, const char *what)
{
	uint64_t id = 0;
	if (!td_field_integer(field, 0, max, &id) || reader->is_stored)
		return id;
	if (td_map_get(seen, id) != TD_NONE)
		td_field_fault(field, "%s %" PRIu64 " is listed twice; keep one entry", what, id);
	td_faults_ok(field.faults, td_map_put(seen, id, 0));
	return id;
}

void td_read_data_path(struct td_reader *reader, struct td_field field, enum td_data_format format,
		       char **file)
{
	*file = td_field_copy(field);
	struct td_data_use use = { file, format, field.pointer };
	if (*file && !reader->is_stored)
		td_faults_ok(field.faults, td_vec_push(&reader->data_uses, use));
}

static void read_thread(struct td_reader *reader, struct td_field object, struct td_thread *thread)
{
	thread->tid = read_unique_id(reader, td_field_required(object, "tid"), UINT64_MAX,
				     &reader->tids, "thread");
	struct td_field trace = td_reader_optional(reader, object, trace_key(object));
	if (trace.value && reader->bundle.mode != TD_PER_THREAD && !reader->is_stored)
		td_field_fault(
			trace,
			"a thread cannot have \"%s\" when \"cpus\" is provided; remove one of the two",
			trace_key(object));
	else
		td_read_data_path(reader, trace, TD_PACKETS_FILE, &thread->stream.file);
	struct td_field extension = td_field_extension(object);
	thread->name = td_field_copy(td_field_optional(extension, "name"));
	td_read_losses(reader, extension, &thread->stream);
}

static void read_process(struct td_reader *reader, struct td_field object,
			 struct td_process *process)
{
	process->pid = read_unique_id(reader, td_field_required(object, "pid"), UINT64_MAX,
				      &reader->pids, "process");
	process->triple = td_field_copy(td_field_optional(object, "triple"));
	struct td_field threads = td_field_required(object, "threads");
	td_faults_ok(object.faults, td_vec_resize(&process->threads, td_field_length(threads)));
	for (size_t i = 0; i < process->threads.count; i++)
		read_thread(reader, td_field_object(td_field_item(threads, i)),
			    &process->threads.items[i]);

	struct td_field extension = td_field_extension(object);
	td_read_exec_times(reader, extension, process);
	td_read_mappings(reader, td_field_optional(extension, "mappings"), &process->space);
	td_read_process_modules(reader, td_field_required(object, "modules"), &process->space);
}

static void read_cpu(struct td_reader *reader, struct td_field object, struct td_cpu *cpu)
{
	struct td_field id = td_field_required(object, spelling(object, "id", "coreId"));
	cpu->id = (uint32_t)read_unique_id(reader, id, UINT32_MAX, &reader->cpu_ids, "CPU");
	__auto_type file = reader->is_stored ? td_field_optional : td_field_required;
	td_read_data_path(reader, file(object, trace_key(object)), TD_PACKETS_FILE,
			  &cpu->stream.file);
	td_read_data_path(reader, file(object, "contextSwitchTrace"), TD_SWITCHES_FILE,
			  &cpu->switches_file);
	td_read_losses(reader, td_field_extension(object), &cpu->stream);
}

static void check_threads_have_data(struct td_field processes)
{
	struct td_field place = processes;
	bool has_thread = false;
	for (size_t p = 0; p < td_get_length(processes.value); p++) {
		struct json_object *threads = td_get_member(
			json_object_array_get_idx(processes.value, p), "threads", json_type_array);
		for (size_t t = 0; t < td_get_length(threads); t++) {
			struct td_field thread = { .value = json_object_array_get_idx(threads, t) };
			if (json_object_object_get(thread.value, trace_key(thread)))
				return;
			if (has_thread || !thread.value)
				continue;
			has_thread = true;
			place = td_field_optional(td_field_item(processes, p), "threads");
			place = td_field_optional(td_field_item(place, t), "iptTrace");
		}
	}
	td_field_fault(
		place,
		"there is no trace data: give a thread an \"iptTrace\", or provide \"cpus\"");
}

// The members whose presence decides the mode.
struct outline {
	struct td_field processes, cpus, kernel, conversion;
};

static void check_outline(const struct outline *has)
{
	if (has->cpus.value && !has->conversion.value)
		td_field_fault(has->conversion,
			       "\"tscPerfZeroConversion\" is required when \"cpus\" is provided");
	if (has->kernel.value && td_get_length(has->processes.value))
		td_field_fault(has->processes,
			       "\"processes\" must be empty when \"kernel\" is provided");
	if (has->kernel.value && !has->cpus.value)
		td_field_fault(has->cpus, "\"cpus\" is required when \"kernel\" is provided");
	if (!has->kernel.value && !has->processes.value)
		td_field_fault(has->processes,
			       "\"processes\" is required when \"kernel\" is not provided");

	if (json_object_is_type(has->cpus.value, json_type_array) &&
	    !td_get_length(has->cpus.value))
		td_field_fault(has->cpus, "there is no trace data: list a CPU, or remove \"cpus\"");
	if (!has->cpus.value && !has->kernel.value &&
	    json_object_is_type(has->processes.value, json_type_array))
		check_threads_have_data(has->processes);
}

static void read_root(struct td_reader *reader, struct td_field root)
{
	struct td_bundle *bundle = &reader->bundle;
	const struct outline has = {
		.processes = td_field_optional(root, "processes"),
		.cpus = td_reader_optional(reader, root, spelling(root, "cpus", "cores")),
		.kernel = td_reader_optional(reader, root, "kernel"),
		.conversion = td_reader_optional(reader, root, "tscPerfZeroConversion"),
	};
	bundle->mode = has.kernel.value ? TD_KERNEL : has.cpus.value ? TD_PER_CPU : TD_PER_THREAD;
	read_header(reader, root);
	if (!reader->is_stored)
		check_outline(&has);
	read_conversion(reader, td_field_object(has.conversion));

	struct td_field extension = td_field_extension(root);
	td_read_root_extension(extension, bundle);
	td_faults_ok(extension.faults, td_mask_words(bundle->recording.command.items,
						     bundle->recording.command.count));
	td_read_module_table(reader, extension);
	td_read_supplements(reader, td_field_optional(extension, "supplements"));
	td_read_mappings(reader, td_field_optional(extension, "kernelMappings"), &bundle->kernel);
	td_read_data_path(reader, td_field_optional(extension, "patches"), TD_PATCHES_FILE,
			  &bundle->patches_file);
	td_read_attachments(reader, extension);
	td_read_kernel_image(reader, td_field_object(has.kernel));

	td_faults_ok(root.faults,
		     td_vec_resize(&bundle->processes, td_field_length(has.processes)));
	for (size_t i = 0; i < bundle->processes.count; i++)
		read_process(reader, td_field_object(td_field_item(has.processes, i)),
			     &bundle->processes.items[i]);
	td_faults_ok(root.faults, td_vec_resize(&bundle->cpus, td_field_length(has.cpus)));
	for (size_t i = 0; i < bundle->cpus.count; i++)
		read_cpu(reader, td_field_object(td_field_item(has.cpus, i)),
			 &bundle->cpus.items[i]);
}

struct td_error *td_reader_read(struct td_reader *reader, struct td_bytes text)
{
	TD_AUTO_JSON struct json_object *document = NULL;
	TD_TRY(td_document_parse(text, reader->is_stored ? SIZE_MAX : TD_MAX_DESCRIPTION_OBJECTS,
				 &document));
	struct td_field root = { &reader->faults, document };
	if (json_object_is_type(document, json_type_object))
		read_root(reader, root);
	else
		td_field_fault(root, "expected object: a description starts with {");
	return NULL;
}

struct td_error *td_reader_take_bundle(struct td_reader *reader, struct td_bundle *ret)
{
	TD_TRY(td_faults_finish(&reader->faults));
	*ret = reader->bundle;
	reader->bundle = (struct td_bundle){ 0 };
	return NULL;
}

void td_reader_deinit(struct td_reader *reader)
{
	td_bundle_deinit(&reader->bundle);
	td_faults_deinit(&reader->faults);
	td_vec_free(&reader->data_uses);
	td_vec_free(&reader->module_uses);
	td_map_free(&reader->modules_by_hash);
	td_map_free(&reader->pids);
	td_map_free(&reader->tids);
	td_map_free(&reader->cpu_ids);
}
