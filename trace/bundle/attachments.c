#include "trace/bundle/attachments.h"

#include "base/number.h"
#include "base/text.h"
#include "trace/bundle/core/listing.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/output_file.h"
#include "trace/bundle/reader.h"

static void words_deinit(struct td_word_list *words)
{
	td_vec_each (word, words)
		free(*word);
	td_vec_free(words);
}

void td_attachments_deinit(struct td_attachments *attachments)
{
	free(attachments->output_file);
	td_vec_each (source, &attachments->sources) {
		free(source->path);
		free(source->file);
	}
	td_vec_free(&attachments->sources);
	td_vec_each (core, &attachments->cores)
		free(core->file);
	td_vec_free(&attachments->cores);
	free(attachments->project.root);
	words_deinit(&attachments->project.own);
	words_deinit(&attachments->project.not_own);
	*attachments = (struct td_attachments){ 0 };
}

static bool project_is_empty(const struct td_project *project)
{
	return !project->root && !project->own.count && !project->not_own.count;
}

bool td_attachments_are_empty(const struct td_attachments *attachments)
{
	return !attachments->output_file && !attachments->sources.count &&
	       !attachments->cores.count && project_is_empty(&attachments->project);
}

const char *td_staleness_name(enum td_staleness staleness)
{
	static const char *const names[] = {
		[TD_SOURCE_NEWER] = "newer",
		[TD_SOURCE_DIFFERS] = "differs",
	};
	return names[staleness];
}

static void write_patterns(struct td_json *json, const char *key,
			   const struct td_word_list *patterns)
{
	if (!patterns->count)
		return;
	td_json_begin_array(json, key);
	td_vec_each (pattern, patterns)
		td_json_string(json, NULL, *pattern);
	td_json_end_array(json);
}

static void write_project(struct td_json *json, const struct td_project *project)
{
	td_json_begin_object(json, "project");
	if (project->root)
		td_json_string(json, "root", project->root);
	write_patterns(json, "own", &project->own);
	write_patterns(json, "notOwn", &project->not_own);
	td_json_end_object(json);
}

void td_attachments_write(struct td_json *json, const struct td_attachments *attachments,
			  td_key_namer *name, void *context)
{
	if (attachments->output_file)
		td_json_string(json, "output", name(context, &attachments->output_file));
	if (!project_is_empty(&attachments->project))
		write_project(json, &attachments->project);
	td_cores_write(json, attachments, name, context);
	if (!attachments->sources.count)
		return;
	td_json_begin_array(json, "sources");
	td_vec_each (source, &attachments->sources) {
		td_json_begin_object(json, NULL);
		td_json_string(json, "path", source->path);
		td_json_string(json, "file", name(context, &source->file));
		if (source->staleness)
			td_json_string(json, "stale", td_staleness_name(source->staleness));
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

static char *read_path(const struct td_reader *reader, struct td_field field)
{
	char *path = td_field_copy(field);
	if (path && !reader->is_stored && (!*path || strlen(path) > TD_MAX_PATH_BYTES))
		td_field_fault(field, "expected from 1 to %d bytes", TD_MAX_PATH_BYTES);
	return path;
}

// 0 for an array that is too long.
static size_t read_length(const struct td_reader *reader, struct td_field array, size_t limit)
{
	size_t length = td_field_length(array);
	if (length <= limit || reader->is_stored)
		return length;
	td_field_fault(array, "there are %zu items, and the limit is %zu", length, limit);
	return 0;
}

static void read_patterns(const struct td_reader *reader, struct td_field array,
			  struct td_word_list *patterns)
{
	td_faults_ok(array.faults,
		     td_vec_resize(patterns, read_length(reader, array, TD_MAX_PATTERNS)));
	for (size_t i = 0; i < patterns->count; i++)
		patterns->items[i] = read_path(reader, td_field_item(array, i));
}

static enum td_staleness read_staleness(struct td_field field)
{
	const char *name = td_field_text(field);
	if (!name)
		return TD_SOURCE_FRESH;
	for (enum td_staleness known = TD_SOURCE_NEWER; known <= TD_SOURCE_DIFFERS; known++)
		if (td_text_equal(name, td_staleness_name(known)))
			return known;
	td_field_fault(field, "expected \"newer\" or \"differs\"");
	return TD_SOURCE_FRESH;
}

static void read_sources(struct td_reader *reader, struct td_field array)
{
	__auto_type sources = &reader->bundle.attachments.sources;
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	td_faults_ok(array.faults,
		     td_vec_resize(sources, read_length(reader, array, TD_MAX_SOURCES)));
	for (size_t i = 0; i < sources->count; i++) {
		struct td_source_file *source = &sources->items[i];
		struct td_field object = td_field_object(td_field_item(array, i));
		struct td_field path = td_field_required(object, "path");
		source->path = read_path(reader, path);
		td_read_data_path(reader, td_field_required(object, "file"), TD_SOURCE_FILE,
				  &source->file);
		source->staleness = read_staleness(td_field_optional(object, "stale"));
		if (!source->path || reader->is_stored)
			continue;
		uint64_t hash = td_map_hash(source->path, strlen(source->path));
		uint32_t earlier = td_map_get(&seen, hash);
		if (earlier != TD_NONE && td_text_equal(sources->items[earlier].path, source->path))
			td_field_fault(path, "this source file is listed twice; keep one entry");
		td_faults_ok(array.faults, td_map_put(&seen, hash, (uint32_t)i));
	}
}

void td_read_attachments(struct td_reader *reader, struct td_field extension)
{
	struct td_attachments *attachments = &reader->bundle.attachments;
	td_read_data_path(reader, td_field_optional(extension, "output"), TD_OUTPUT_FILE,
			  &attachments->output_file);
	struct td_field project = td_field_object(td_field_optional(extension, "project"));
	attachments->project.root = read_path(reader, td_field_optional(project, "root"));
	read_patterns(reader, td_field_optional(project, "own"), &attachments->project.own);
	read_patterns(reader, td_reader_optional(reader, project, "notOwn"),
		      &attachments->project.not_own);
	read_sources(reader, td_field_optional(extension, "sources"));
	td_cores_read(reader, td_field_optional(extension, "memory"));
}

static struct td_error *check_output(struct td_bytes file)
{
	TD_AUTO_VEC struct td_written_list pieces = { 0 };
	return td_output_file_read(file, &pieces);
}

static struct td_error *check_source(struct td_reader *reader, size_t size, bool is_outside)
{
	// Nothing tells source from any other text, so a description must not fetch it.
	if (is_outside)
		return td_error_new(TD_INVALID,
				    "it leads out of the bundle's folder; copy the file in");
	if (size > TD_MAX_SOURCE_BYTES)
		return td_error_new(TD_INVALID, "a source file is limited to %s; leave it out",
				    td_format_size(TD_MAX_SOURCE_BYTES).text);
	bool had_room = reader->source_bytes <= TD_MAX_ALL_SOURCES_BYTES;
	reader->source_bytes += size;
	if (had_room && reader->source_bytes > TD_MAX_ALL_SOURCES_BYTES)
		return td_error_new(TD_INVALID,
				    "all source files together are limited to %s; leave some out",
				    td_format_size(TD_MAX_ALL_SOURCES_BYTES).text);
	return NULL;
}

struct td_error *td_check_attachment(struct td_reader *reader, const struct td_data_use *use,
				     const struct td_files *files, const char *key, bool is_outside)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
	TD_TRY(td_files_map(files, key, &file));
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		use->format == TD_OUTPUT_FILE ? check_output(file) :
		use->format == TD_CORE_FILE   ? td_cores_check(reader, use, file, is_outside) :
						check_source(reader, file.size, is_outside);
	if (!err || err->code != TD_INVALID)
		return TD_TAKE(err);
	td_faults_add(&reader->faults, use->pointer.text, "\"%s\": %s", *use->file, err->message);
	return NULL;
}

struct td_error *td_drop_attachment(struct td_reader *reader, const struct td_data_use *use)
{
	TD_AUTO_FREE char *path = TD_TAKE(*use->file);
	if (use->format == TD_SOURCE_FILE)
		return NULL;
	return td_warn(reader->warnings, "missing-attachment", "%s, \"%s\", is not in the bundle",
		       use->format == TD_CORE_FILE ? "a process's memory" : "the command's output",
		       path);
}

struct td_error *td_forget_dropped_sources(struct td_reader *reader)
{
	__auto_type sources = &reader->bundle.attachments.sources;
	size_t listed = sources->count, kept = 0;
	td_vec_each (source, sources) {
		if (source->file)
			sources->items[kept++] = *source;
		else
			free(source->path);
	}
	sources->count = kept;
	if (kept == listed)
		return NULL;
	return td_warn(reader->warnings, "missing-attachment",
		       "the bundle lacks %zu of the %zu source files that it lists", listed - kept,
		       listed);
}
