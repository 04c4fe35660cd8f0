#include "store/core/describe.h"

#include "base/json.h"
#include "base/json_parse.h"
#include "base/map.h"
#include "base/text.h"
#include "store/model/labels.h"

// Every list repeats a record, so no part of one may grow with the upload.
#define MAX_COMMAND_BYTES ((size_t)8 << 10)
#define MAX_WARNINGS_BYTES ((size_t)32 << 10)
// Past that, there is this much room for the first warning of each code.
#define NEW_CODES_BYTES ((size_t)8 << 10)
#define MORE_WARNINGS "more-warnings"
// These two are Linux's own limits.
#define MAX_CPUS 8192
#define MAX_PATH_BYTES 4096

typedef void part_writer(struct td_json *json, const struct td_upload_facts *facts);

// Without the newline that ends a top-level value, as the text goes inside others.
static struct td_error *take_text(struct td_writer *out, char **ret)
{
	TD_TRY(td_writer_finish(out));
	TD_TRY_ALLOC(*ret, td_trimmed(out->data));
	return NULL;
}

static struct td_error *render(part_writer *write, const struct td_upload_facts *facts, char **ret)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	write(&(struct td_json){ &out }, facts);
	return take_text(&out, ret);
}

static void write_cpu_info(struct td_json *json, const struct td_upload_facts *facts)
{
	if (facts->kernel_format)
		td_json_null(json, NULL);
	else
		td_json_cpu_info(json, NULL, &facts->cpu_info);
}

static void write_shortened(struct td_json *json, const char *key, const char *text,
			    size_t max_bytes)
{
	TD_AUTO_FREE char *shortened = text ? td_shortened(text, max_bytes) : NULL;
	if (text && !shortened && !json->out->error)
		json->out->error = td_error_no_memory();
	td_json_string(json, key, shortened);
}

static void write_command(struct td_json *json, const struct td_recording *recording)
{
	size_t room = MAX_COMMAND_BYTES;
	bool is_cut = false;
	td_json_begin_array(json, "command");
	for (size_t i = 0; i < recording->command.count && !is_cut; i++) {
		const char *word = recording->command.items[i];
		is_cut = !room || strlen(word) > room;
		write_shortened(json, NULL, room ? word : TD_ELLIPSIS, room ?: strlen(TD_ELLIPSIS));
		room -= TD_MIN(room, strlen(word) + 1);
	}
	td_json_end_array(json);
	if (is_cut)
		td_json_bool(json, "commandCut", true);
}

static void write_recording(struct td_json *json, const struct td_upload_facts *facts)
{
	td_json_begin_object(json, NULL);
	write_shortened(json, "backend", facts->recording.backend, TD_MAX_WORD_BYTES);
	write_shortened(json, "host", facts->recording.host, TD_MAX_WORD_BYTES);
	write_command(json, &facts->recording);
	td_json_bool(json, "timedOut", facts->recording.timed_out);
	td_json_end_object(json);
}

static void write_cpus(struct td_json *json, const struct td_upload_facts *facts)
{
	td_json_begin_array(json, NULL);
	td_vec_each (cpu, &facts->cpus)
		td_json_u64(json, NULL, *cpu);
	td_json_end_array(json);
}

static const char *program_of(const struct td_upload_facts *facts)
{
	if (facts->recording.command.count)
		return facts->recording.command.items[0];
	if (facts->mode == TD_KERNEL)
		return "kernel";
	return facts->modules.count ? facts->modules.items[0].system_path : "";
}

// These identify things, so they cannot be shortened.
static struct td_error *check_limits(const struct td_upload_facts *facts)
{
	if (facts->cpus.count > MAX_CPUS)
		return td_error_new(TD_TOO_LARGE, "the trace has %zu CPUs, and the limit is %d",
				    facts->cpus.count, MAX_CPUS);
	td_vec_each (module, &facts->modules)
		if (strlen(module->system_path) > MAX_PATH_BYTES)
			return td_error_new(TD_TOO_LARGE,
					    "a module's path has %zu bytes, and the limit is %d",
					    strlen(module->system_path), MAX_PATH_BYTES);
	return NULL;
}

struct td_error *td_describe_upload(const struct td_upload_facts *facts,
				    struct td_trace_record *record)
{
	TD_TRY(check_limits(facts));
	TD_TRY(td_labels_inherit(record, &facts->labels));
	if (!record->name)
		TD_TRY_ALLOC(record->name,
			     td_name_from(facts->title ?: td_base_name(program_of(facts))));
	TD_TRY_ALLOC(record->kind, strdup(td_kind_name(facts->kernel_format)));
	TD_TRY_ALLOC(record->mode, strdup(td_mode_name(facts->mode)));
	td_vec_each (file, &facts->files)
		record->size_bytes += file->size_bytes;
	td_vec_each (stream, &facts->streams)
		record->trace_bytes += stream->size_bytes;

	const struct td_recording *recording = &facts->recording;
	record->has_exit_status = recording->has_exit_status;
	record->exit_status = recording->exit_status;
	record->has_failing_tid = recording->has_failing_tid;
	record->failing_tid = recording->failing_tid;
	if (recording->signal)
		TD_TRY_ALLOC(record->signal, td_shortened(recording->signal, TD_MAX_WORD_BYTES));

	TD_TRY(render(write_cpu_info, facts, &record->cpu_info_json));
	TD_TRY(render(write_recording, facts, &record->recording_json));
	TD_TRY(render(write_cpus, facts, &record->cpus_json));
	return td_describe_warnings(NULL, &facts->warnings, &record->warnings_json);
}

struct warning_list {
	struct td_json json;
	struct td_map details, codes; // a hash of each that was written
};

static void warning_list_deinit(struct warning_list *list)
{
	td_map_free(&list->details);
	td_map_free(&list->codes);
}

// Of a part that shortening leaves alone, so that a detail is known again afterwards.
static uint64_t hash_of(const char *text)
{
	return td_map_hash(text, strnlen(text, TD_MAX_MESSAGE_TEXT_BYTES - 3));
}

static bool holds(const struct td_map *hashes, const char *text)
{
	return td_map_get(hashes, hash_of(text)) != TD_NONE;
}

static struct td_error *write_warning(struct warning_list *list, const char *code,
				      const char *detail)
{
	td_json_begin_object(&list->json, NULL);
	write_shortened(&list->json, "code", code, TD_MAX_WORD_BYTES);
	write_shortened(&list->json, "detail", detail, TD_MAX_MESSAGE_TEXT_BYTES);
	td_json_end_object(&list->json);
	TD_TRY(td_map_put(&list->codes, hash_of(code), 0));
	return td_map_put(&list->details, hash_of(detail), 0);
}

static struct td_error *add_warnings(struct warning_list *list, const struct td_warnings *warnings)
{
	const struct td_writer *out = list->json.out;
	// The indexer's warnings get this room anew, so an upload's cannot crowd them out.
	size_t new_codes_end = TD_MAX(out->size, MAX_WARNINGS_BYTES) + NEW_CODES_BYTES;
	bool is_whole = true;
	td_vec_each (warning, &warnings->list) {
		if (holds(&list->details, warning->detail))
			continue;
		if (out->size <
		    (holds(&list->codes, warning->code) ? MAX_WARNINGS_BYTES : new_codes_end))
			TD_TRY(write_warning(list, warning->code, warning->detail));
		else
			is_whole = false;
	}
	if (is_whole || holds(&list->codes, MORE_WARNINGS))
		return NULL;
	return write_warning(list, MORE_WARNINGS, "there are too many warnings to list them all");
}

struct td_error *td_describe_warnings(const char *earlier_json, const struct td_warnings *warnings,
				      char **ret)
{
	TD_AUTO_JSON struct json_object *earlier = NULL;
	TD_TRY(td_json_parse_own(earlier_json ?: "[]", &earlier));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_CLEANUP(warning_list_deinit) struct warning_list list = { .json = { &out } };
	td_json_begin_array(&list.json, NULL);
	for (size_t i = 0; i < td_get_length(earlier); i++) {
		struct json_object *warning = json_object_array_get_idx(earlier, i);
		TD_TRY(write_warning(&list, td_get_string(warning, "code") ?: "",
				     td_get_string(warning, "detail") ?: ""));
	}
	TD_TRY(add_warnings(&list, warnings));
	td_json_end_array(&list.json);
	return take_text(&out, ret);
}
