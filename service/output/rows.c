#include "service/output/rows.h"

#include <inttypes.h>

#include "base/text.h"
#include "service/output/print.h"
#include "service/output/summary.h"

#define TRACE_FORMAT "%-16s  %-16.16s  %-12s  %-11s  %15s  %s"
#define COMMIT_DIGITS 12
#define MAX_MESSAGE_LINES 4

// As in "check in refund, at ledger.c:41".
static void write_finding(struct json_object *finding, struct td_writer *out)
{
	const char *name = td_get_string(finding, "test") ?: td_get_string(finding, "function");
	const char *file = td_get_string(finding, "file");
	td_write_text(out, td_get_string(finding, "kind") ?: "?");
	if (name)
		td_writef(out, " in %s", name);
	if (file)
		td_writef(out, " at %s:%" PRIu64, td_base_name(file),
			  td_get_u64(finding, "line", 0));
}

struct td_error *td_rows_print_trace(struct json_object *trace, bool is_first)
{
	TD_AUTO_WRITER struct td_writer tags = { 0 }, failure = { 0 };
	td_summary_write_tags(trace, &tags);
	TD_TRY(td_writer_finish(&tags));
	struct json_object *finding = td_get_member(trace, "firstFailure", json_type_object);
	if (finding) {
		td_write_text(&failure, "  FAILED: ");
		write_finding(finding, &failure);
	}
	TD_TRY(td_writer_finish(&failure));
	if (is_first)
		td_print(stdout, TRACE_FORMAT, "ID", "CREATED (UTC)", "STATE", "MODE",
			 "INSTRUCTIONS", "NAME");
	td_print(stdout, TRACE_FORMAT "%s%s%s%s", td_get_string(trace, "id") ?: "-",
		 td_get_string(trace, "createdAt") ?: "-", td_get_string(trace, "state") ?: "-",
		 td_summary_mode(trace) ?: "-", td_format_count(trace, "instructions").text,
		 td_get_string(trace, "name") ?: "-", tags.size ? "  [" : "", tags.data,
		 tags.size ? "]" : "", failure.data);
	return NULL;
}

static void print_message(const char *message)
{
	for (int i = 0; *message && i < MAX_MESSAGE_LINES; i++) {
		size_t length = strcspn(message, "\n");
		td_print(stdout, "  | %.*s", (int)length, message);
		message += length + (message[length] != '\0');
	}
}

static void print_run(struct json_object *group, const char *key, const char *label)
{
	struct json_object *run = td_get_member(group, key, json_type_object);
	const char *branch = td_get_string(run, "branch"), *commit = td_get_string(run, "commit");
	if (run)
		td_print(stdout, "  %-10s  %.16s  %s  %s%s%s%s%.*s", label,
			 td_get_string(run, "createdAt") ?: "-", td_get_string(run, "id") ?: "-",
			 td_get_string(run, "name") ?: "-", branch ? " on " : "", branch ?: "",
			 commit ? " at " : "", COMMIT_DIGITS, commit ?: "");
}

static void write_counts(struct json_object *group, struct td_writer *out)
{
	uint64_t count = td_get_u64(group, "count", 0);
	uint64_t commits = td_get_u64(group, "commitCount", 0);
	td_writef(out, "%s run%s", td_format_count(group, "count").text, count == 1 ? "" : "s");
	if (commits)
		td_writef(out, " of %s commit%s", td_format_count(group, "commitCount").text,
			  commits == 1 ? "" : "s");
	struct json_object *branches = td_get_member(group, "branches", json_type_array);
	size_t named = td_get_length(branches);
	for (size_t i = 0; i < named; i++)
		td_writef(out, "%s%s", i ? ", " : " on ",
			  json_object_get_string(json_object_array_get_idx(branches, i)) ?: "?");
	if (td_get_u64(group, "branchCount", 0) > named)
		td_writef(out, " and %" PRIu64 " more",
			  td_get_u64(group, "branchCount", 0) - named);
}

struct td_error *td_rows_print_failure(struct json_object *group, bool is_first)
{
	TD_AUTO_WRITER struct td_writer what = { 0 }, counts = { 0 };
	write_finding(group, &what);
	TD_TRY(td_writer_finish(&what));
	write_counts(group, &counts);
	TD_TRY(td_writer_finish(&counts));
	if (!is_first)
		putchar('\n');
	td_print(stdout, "%s  %s%s", td_get_string(group, "signature") ?: "-", what.data,
		 td_get_bool(group, "flaky", false) ? "  FLAKY" : "");
	print_message(td_get_string(group, "message") ?: "");
	td_print(stdout, "  %s", counts.data);
	if (td_get_u64(group, "count", 0) > 1)
		print_run(group, "first", "first seen");
	print_run(group, "last", "last seen");
	print_run(group, "lastPass", "last pass");
	return NULL;
}
