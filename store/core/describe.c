#include "store/core/describe.h"

#include "base/json.h"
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

static struct td_error *push_shortened(struct td_word_list *words, const char *word,
				       size_t max_bytes)
{
	TD_TRY(td_vec_push(words, NULL));
	TD_TRY_ALLOC(*td_vec_last(words), td_shortened(word, max_bytes));
	return NULL;
}

static struct td_error *shorten_words(const struct td_word_list *from, struct td_word_list *to,
				      bool *is_cut)
{
	size_t room = MAX_COMMAND_BYTES;
	for (size_t i = 0; i < from->count && !*is_cut; i++) {
		const char *word = from->items[i];
		*is_cut = !room || strlen(word) > room;
		TD_TRY(push_shortened(to, room ? word : TD_ELLIPSIS, room ?: strlen(TD_ELLIPSIS)));
		room -= TD_MIN(room, strlen(word) + 1);
	}
	return NULL;
}

static struct td_error *copy_recording(const struct td_recording *recording,
				       struct td_trace_record *record)
{
	td_recording_each (from, recording) {
		struct td_fact to = td_recording_fact(&record->recording, from.place);
		if (from.text && *from.text)
			TD_TRY_ALLOC(*to.text, td_shortened(*from.text, TD_MAX_WORD_BYTES));
		if (from.words)
			TD_TRY(shorten_words(from.words, to.words, &record->is_command_cut));
		if (from.flag)
			*to.flag = *from.flag;
		if (from.integer)
			*to.integer = *from.integer;
		if (from.number)
			*to.number = *from.number;
		if (from.is_known)
			*to.is_known = *from.is_known;
	}
	return NULL;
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

	record->has_cpu_info = !facts->kernel_format;
	record->cpu_info = facts->cpu_info;
	td_vec_each (cpu, &facts->cpus)
		TD_TRY(td_vec_push(&record->cpus, *cpu));
	TD_TRY(copy_recording(&facts->recording, record));
	return td_describe_warnings(&(struct td_warnings){ 0 }, &facts->warnings,
				    &record->warnings);
}

struct td_error *td_describe_test_run(const struct td_test_run *run, struct td_trace_record *record)
{
	TD_TRY_ALLOC(record->name,
		     td_name_from(run->name ?: td_base_name(run->recording->command.items[0])));
	for (const struct td_tag *tag = run->tags; tag < run->tags + run->tag_count; tag++) {
		TD_TRY(td_vec_push(&record->tags, (struct td_tag){ 0 }));
		TD_TRY_ALLOC(td_vec_last(&record->tags)->key, strdup(tag->key));
		TD_TRY_ALLOC(td_vec_last(&record->tags)->value, strdup(tag->value));
	}
	return copy_recording(run->recording, record);
}

struct warning_list {
	struct td_warnings *kept;
	struct td_json json;	      // measures them: the limits are on what they add to a reply
	struct td_map details, codes; // a hash of each that is kept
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

static struct td_error *keep_warning(struct warning_list *list, const char *code,
				     const char *detail)
{
	TD_TRY(td_vec_push(&list->kept->list, (struct td_warning){ 0 }));
	struct td_warning *kept = td_vec_last(&list->kept->list);
	TD_TRY_ALLOC(kept->code, td_shortened(code, TD_MAX_WORD_BYTES));
	TD_TRY_ALLOC(kept->detail, td_shortened(detail, TD_MAX_MESSAGE_TEXT_BYTES));
	td_json_begin_object(&list->json, NULL);
	td_json_string(&list->json, "code", kept->code);
	td_json_string(&list->json, "detail", kept->detail);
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
			TD_TRY(keep_warning(list, warning->code, warning->detail));
		else
			is_whole = false;
	}
	if (is_whole || holds(&list->codes, MORE_WARNINGS))
		return NULL;
	return keep_warning(list, MORE_WARNINGS, "there are too many warnings to list them all");
}

struct td_error *td_describe_warnings(const struct td_warnings *earlier,
				      const struct td_warnings *warnings, struct td_warnings *ret)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_CLEANUP(warning_list_deinit)
	struct warning_list list = { .kept = ret, .json = { &out } };
	td_json_begin_array(&list.json, NULL);
	td_vec_each (warning, &earlier->list)
		TD_TRY(keep_warning(&list, warning->code, warning->detail));
	TD_TRY(add_warnings(&list, warnings));
	return td_writer_finish(&out);
}
