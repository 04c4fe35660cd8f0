// The source files that were kept: a list of them, or one with a count for each line.
#include "base/json.h"
#include "base/paging.h"
#include "base/text.h"
#include "trace/compare/edits.h"
#include "trace/questions/query.h"
#include "trace/replay/profile/coverage.h"
#include "trace/replay/source_text.h"

#define DEFAULT_LIMIT 1000
#define REPLACEMENT_CHARACTER "\ufffd"

// Returns whether all of it was text.
static bool write_text(struct td_json *json, struct td_bytes line, struct td_writer *scratch)
{
	bool has_nul = false;
	scratch->size = 0;
	for (size_t i = 0; i < line.size; i++) {
		has_nul |= !line.data[i];
		if (line.data[i])
			td_write_char(scratch, (char)line.data[i]);
		else
			td_write_text(scratch, REPLACEMENT_CHARACTER);
	}
	td_write_char(scratch, '\0');
	const char *text = scratch->error ? "" : scratch->data;
	td_json_string(json, "text", text);
	return !has_nul && td_is_utf8(text);
}

static struct td_error *answer_file(const struct td_query *query, const char *tail)
{
	const char *file = NULL;
	const struct td_source_text *text = NULL;
	TD_AUTO_VEC struct td_covered_code covered = { 0 };
	TD_TRY(td_source_text_find(query->trace, tail, &file));
	TD_TRY(td_source_text_get(query->trace, file, &text));
	TD_TRY(td_coverage_read_file(query->trace, file, &covered));
	TD_CLEANUP(td_edits_deinit) struct td_edits edits = { 0 };
	if (query->against_count)
		TD_TRY(td_edits_find(query->trace, file, query->against[0], &edits));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "file", file);
	td_json_string(&json, "stale", td_staleness_name(text->staleness));
	td_json_string(&json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_begin_array(&json, "lines");
	TD_AUTO_WRITER struct td_writer scratch = { 0 };
	bool is_exact = true;
	for (size_t i = 0, next = 0; i < text->lines.count && !query->out->error; i++) {
		while (next < covered.count && covered.items[next].line <= i)
			next++;
		bool has_code = next < covered.count && covered.items[next].line == i + 1;
		td_json_begin_object(&json, NULL);
		is_exact &= write_text(&json, text->lines.items[i], &scratch);
		td_json_u64_if(&json, "count", has_code, has_code ? covered.items[next].count : 0);
		if (edits.is_known)
			td_json_bool(&json, "changed",
				     td_edited_line(&edits.here, (uint32_t)i + 1).is_changed);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_bool(&json, "utf8", is_exact);
	td_json_end_object(&json);
	return td_writer_finish(&scratch);
}

static struct td_error *answer_list(const struct td_query *query)
{
	const struct td_attachments *kept = &query->trace->bundle.attachments;
	uint64_t start = 0;
	TD_TRY(td_read_page_cursor(query->args, kept->sources.count, &start));
	uint64_t limit = td_get_u64(query->args, "limit", DEFAULT_LIMIT);
	uint64_t end = TD_MIN(start + limit, kept->sources.count);

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "root", kept->project.root);
	td_json_begin_array(&json, "files");
	for (uint64_t i = start; i < end; i++) {
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "file", kept->sources.items[i].path);
		td_json_string(&json, "stale", td_staleness_name(kept->sources.items[i].staleness));
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	if (end < kept->sources.count)
		td_json_wide(&json, "nextCursor", end);
	else
		td_json_null(&json, "nextCursor");
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_source(const struct td_query *query)
{
	const char *tail = td_get_string(query->args, "file");
	return tail ? answer_file(query, tail) : answer_list(query);
}

static struct td_error *check_source(struct json_object *args, const char *format)
{
	(void)format;
	if (td_get_string(args, "file") &&
	    (td_get_u64(args, "limit", 0) || td_get_string(args, "cursor")))
		return td_error_new(TD_BAD_ARGUMENT,
				    "limit and cursor page the list of files; leave out file");
	if (td_get_string(args, "against") && !td_get_string(args, "file"))
		return td_error_new(TD_BAD_ARGUMENT, "against compares one file; give file too");
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "file", TD_STRING },
	{ "against", TD_STRING },
	TD_PAGE_PARAMETERS,
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_source_question = {
	.path = "/v1/traces/{id}/source",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.check = check_source,
	.on_pt = answer_source,
};
