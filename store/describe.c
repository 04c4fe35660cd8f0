#include "store/describe.h"

#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "store/labels.h"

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

static void write_recording(struct td_json *json, const struct td_upload_facts *facts)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "backend", facts->recording.backend);
	td_json_string(json, "host", facts->recording.host);
	td_json_begin_array(json, "command");
	td_vec_each (word, &facts->recording.command)
		td_json_string(json, NULL, *word);
	td_json_end_array(json);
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

struct td_error *td_describe_upload(const struct td_upload_facts *facts,
				    struct td_trace_record *record)
{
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
		TD_TRY_ALLOC(record->signal, strdup(recording->signal));

	TD_TRY(render(write_cpu_info, facts, &record->cpu_info_json));
	TD_TRY(render(write_recording, facts, &record->recording_json));
	TD_TRY(render(write_cpus, facts, &record->cpus_json));
	return td_describe_warnings(NULL, &facts->warnings, &record->warnings_json);
}

// `seen` holds a hash of each detail that was written.
static struct td_error *write_warning(struct td_json *json, struct td_map *seen, const char *code,
				      const char *detail)
{
	uint64_t key = td_map_hash(detail, strlen(detail));
	if (td_map_get(seen, key) != TD_NONE)
		return NULL;
	td_json_begin_object(json, NULL);
	td_json_string(json, "code", code);
	td_json_string(json, "detail", detail);
	td_json_end_object(json);
	return td_map_put(seen, key, 0);
}

struct td_error *td_describe_warnings(const char *earlier_json, const struct td_warnings *warnings,
				      char **ret)
{
	TD_AUTO_JSON struct json_object *earlier = json_tokener_parse(earlier_json ?: "[]");
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_array(&json, NULL);
	for (size_t i = 0; i < td_get_length(earlier); i++) {
		struct json_object *warning = json_object_array_get_idx(earlier, i);
		TD_TRY(write_warning(&json, &seen, td_get_string(warning, "code"),
				     td_get_string(warning, "detail") ?: ""));
	}
	td_vec_each (warning, &warnings->list)
		TD_TRY(write_warning(&json, &seen, warning->code, warning->detail));
	td_json_end_array(&json);
	return take_text(&out, ret);
}
