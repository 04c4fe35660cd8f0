#include "service/output/summary.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "service/client/remote.h"
#include "service/output/ending.h"
#include "service/output/explanation.h"
#include "service/output/flight_summary.h"
#include "service/output/print.h"

void td_summary_write_tags(struct json_object *trace, struct td_writer *out)
{
	struct json_object *tags = td_get_member(trace, "tags", json_type_object);
	if (!tags)
		return;
	const char *separator = "";
	json_object_object_foreach (tags, key, value) {
		td_writef(out, "%s%s:%s", separator, key, json_object_get_string(value) ?: "");
		separator = ", ";
	}
}

static void write_command(struct json_object *trace, struct td_writer *out)
{
	struct json_object *recording = td_get_member(trace, "recording", json_type_object);
	struct json_object *words = td_get_member(recording, "command", json_type_array);
	for (size_t i = 0; i < td_get_length(words); i++) {
		const char *word =
			json_object_get_string(json_object_array_get_idx(words, i)) ?: "";
		const char *quote = !*word || strchr(word, ' ') ? "'" : "";
		td_writef(out, "%s%s%s%s", i ? " " : "", quote, word, quote);
	}
}

static void write_ending(struct json_object *trace, struct td_writer *out)
{
	if (td_get_string(trace, "signal"))
		td_writef(out, "killed by %s", td_get_string(trace, "signal"));
	else if (td_get_member(trace, "exitStatus", json_type_int))
		td_writef(out, "exit status %" PRId64, td_get_i64(trace, "exitStatus", 0));
	if (out->size && td_get_member(trace, "failingTid", json_type_int))
		td_writef(out, " in thread %" PRIu64, td_get_u64(trace, "failingTid", 0));
	struct json_object *recording = td_get_member(trace, "recording", json_type_object);
	if (json_object_get_boolean(td_get_member(recording, "timedOut", json_type_boolean)))
		td_writef(out, "%safter a timeout", out->size ? ", " : "");
}

static bool is_pt(struct json_object *trace)
{
	return td_text_equal(td_get_string(trace, "kind") ?: "intel-pt", "intel-pt");
}

const char *td_summary_mode(struct json_object *trace)
{
	return td_get_string(trace, is_pt(trace) ? "mode" : "kind");
}

static void write_mode(struct json_object *trace, struct td_writer *out)
{
	td_write_text(out, td_summary_mode(trace) ?: "");
}

static void write_size(struct json_object *trace, struct td_writer *out)
{
	td_write_text(out, td_format_size(td_get_u64(trace, "sizeBytes", 0)).text);
	if (is_pt(trace))
		td_writef(out, ", with %s of PT data",
			  td_format_size(td_get_u64(trace, "traceBytes", 0)).text);
}

static void write_decoded(struct json_object *trace, struct td_writer *out)
{
	if (td_get_member(trace, "instructions", json_type_int))
		td_writef(out, "%s instructions, %s error%s",
			  td_format_count(trace, "instructions").text,
			  td_format_count(trace, "errors").text,
			  td_get_u64(trace, "errors", 0) == 1 ? "" : "s");
}

static void write_skipped(struct json_object *trace, struct td_writer *out)
{
	uint64_t bytes = td_get_u64(trace, "unattributedBytes", 0);
	if (bytes)
		td_writef(out, "%s of PT data that belongs to no listed process",
			  td_format_size(bytes).text);
}

static void write_origin(struct json_object *trace, struct td_writer *out)
{
	struct json_object *recording = td_get_member(trace, "recording", json_type_object);
	const char *backend = td_get_string(recording, "backend");
	const char *host = td_get_string(recording, "host");
	td_writef(out, "%s%s%s%s%s", backend ? "by " : "", backend ?: "",
		  backend && host ? " " : "", host ? "on " : "", host ?: "");
}

static void write_memory(struct json_object *trace, struct td_writer *out)
{
	if (td_get_bool(td_get_member(trace, "recording", json_type_object), "hasMemory", false))
		td_write_text(out, "kept at the failure; reading it takes the scope 'memory'");
}

// A row shows a string member, or what its function writes. An empty one is left out.
static const struct row {
	const char *label, *key;
	void (*write)(struct json_object *trace, struct td_writer *out);
	bool explains_failure;
} rows[] = {
	{ "Name", "name" },
	{ "State", "state" },
	{ "Failure", "failure", .explains_failure = true },
	{ "Ended", .write = write_ending, .explains_failure = true },
	{ "Command", .write = write_command },
	{ "Recorded", .write = write_origin },
	{ "Memory", .write = write_memory },
	{ "Mode", .write = write_mode },
	{ "Decoded", .write = write_decoded },
	{ "Skipped", .write = write_skipped },
	{ "Size", .write = write_size },
	{ "Tags", .write = td_summary_write_tags },
	{ "Created", "createdAt" },
	{ "Expires", "expiresAt" },
};

static struct td_error *print_row(const struct row *row, struct json_object *trace, FILE *out)
{
	TD_AUTO_WRITER struct td_writer value = { 0 };
	if (row->write)
		row->write(trace, &value);
	else
		td_write_text(&value, td_get_string(trace, row->key) ?: "");
	TD_TRY(td_writer_finish(&value));
	if (value.size)
		td_print(out, "%-9s %s", row->label, value.data);
	return NULL;
}

static struct td_error *print_threads(struct td_client *client, const char *id, FILE *out)
{
	TD_AUTO_JSON struct json_object *page = NULL;
	TD_TRY(td_remote_get(client, id, "/threads?limit=20", &page));
	struct json_object *threads = td_get_member(page, "threads", json_type_array);
	fprintf(out, "\n%8s %8s %15s %7s  %s\n", "PID", "TID", "INSTRUCTIONS", "ERRORS", "NAME");
	for (size_t i = 0; i < td_get_length(threads); i++) {
		struct json_object *thread = json_object_array_get_idx(threads, i);
		td_print(out, "%8" PRIu64 " %8" PRIu64 " %15s %7s  %s",
			 td_get_u64(thread, "pid", 0), td_get_u64(thread, "tid", 0),
			 td_format_count(thread, "instructions").text,
			 td_format_count(thread, "errors").text,
			 td_get_string(thread, "name") ?: "-");
	}
	if (json_object_object_get(page, "nextCursor"))
		td_print(out, "More: %s" TD_TRACES_PATH "/%s/threads", td_client_url(client), id);
	return NULL;
}

static void print_warnings(struct json_object *trace, FILE *out)
{
	struct json_object *warnings = td_get_member(trace, "warnings", json_type_array);
	for (size_t i = 0; i < td_get_length(warnings); i++)
		td_print(out, "%-9s %s", "Warning",
			 td_get_string(json_object_array_get_idx(warnings, i), "detail") ?: "");
}

static bool has_ending(struct json_object *trace)
{
	return td_text_equal(td_get_string(trace, "state"), "ready") &&
	       td_get_u64(trace, "instructions", 0);
}

struct td_error *td_summary_print_failure(struct td_client *client, const char *id, FILE *out)
{
	TD_AUTO_JSON struct json_object *trace = NULL;
	TD_TRY(td_remote_get(client, id, "?wait=true", &trace));
	for (size_t i = 0; i < TD_COUNT(rows); i++)
		if (rows[i].explains_failure)
			TD_TRY(print_row(&rows[i], trace, out));
	print_warnings(trace, out);
	if (td_text_equal(td_get_string(trace, "state"), "indexing"))
		td_print(out, "It is still being indexed: 'tracedepot explain' will tell more.");
	if (!td_text_equal(td_get_string(trace, "state"), "ready"))
		return NULL;
	TD_AUTO_JSON struct json_object *explanation = NULL;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_remote_get(client, id, "/explanation?wait=true", &explanation);
	// The client's patience may have run out over baselines that are far back in the queue.
	if (err)
		TD_TRY(td_remote_get(client, id, "/explanation", &explanation));
	fputc('\n', out);
	return td_explanation_print(explanation, client, id, false, out);
}

struct td_error *td_summary_print(struct td_client *client, struct json_object *trace, FILE *out)
{
	const char *id = td_get_string(trace, "id");
	if (!id)
		return td_client_not_tracedepot(client, TD_INVALID, "no trace");
	td_print(out, "%-9s %s" TD_TRACES_PATH "/%s", "Trace", td_client_url(client), id);
	td_print(out, "%-9s %s" TD_DASHBOARD_PATH "/%s", "Dashboard", td_client_url(client), id);
	for (size_t i = 0; i < TD_COUNT(rows); i++)
		TD_TRY(print_row(&rows[i], trace, out));
	print_warnings(trace, out);
	if (has_ending(trace))
		TD_TRY(td_ending_print(client, id, out));
	if (has_ending(trace) && td_text_equal(td_get_string(trace, "outcome"), "failed")) {
		fputc('\n', out);
		td_print(out, "For what failed and why: tracedepot explain %s" TD_TRACES_PATH "/%s",
			 td_client_url(client), id);
	}
	if (!td_text_equal(td_get_string(trace, "state"), "ready"))
		return NULL;
	return is_pt(trace) ? print_threads(client, id, out) :
			      td_flight_summary_print(client, id, out);
}
