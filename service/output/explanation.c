// No line begins with a program's own text, which a CI service might take for a command.
#include "service/output/explanation.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "service/client/remote.h"
#include "service/output/excerpt.h"
#include "service/output/frames.h"
#include "service/output/print.h"
#include "service/output/values.h"

#define MAX_MESSAGE_LINES 7
#define MAX_TEXT_BYTES 200
#define MAX_GIST_BYTES 120
#define MAX_STACK_LINES 4
#define MAX_OTHER_FAILURES 4U
#define MAX_OTHER_WAITS 12U
#define MAX_SUSPECTS 3U
#define MAX_REASONS 2U // of the first suspect; the others get one
#define COMMIT_DIGITS 12

static struct json_object *array_of(struct json_object *object, const char *key)
{
	return td_get_member(object, key, json_type_array);
}

static struct json_object *item_of(struct json_object *array, size_t place)
{
	return place < td_get_length(array) ? json_object_array_get_idx(array, place) : NULL;
}

static struct td_error *print_written(struct td_writer *line, FILE *out)
{
	TD_TRY(td_writer_finish(line));
	td_print(out, "%s", line->data);
	return NULL;
}

static struct td_error *print_place(const char *lead, struct json_object *place, FILE *out)
{
	TD_AUTO_WRITER struct td_writer line = { 0 };
	td_write_text(&line, lead);
	td_place_write(place, &line);
	return print_written(&line, out);
}

// Writes the first line of `*text` that is not empty, and moves on to the next such one.
static struct td_error *take_line(const char **text, size_t max_bytes, struct td_writer *out)
{
	const char *start = *text + strspn(*text, "\r\n");
	size_t length = strcspn(start, "\r\n");
	*text = start + length + strspn(start + length, "\r\n");
	TD_AUTO_FREE char *line = NULL, *shortened = NULL;
	TD_TRY_ALLOC(line, strndup(start, length));
	TD_TRY_ALLOC(shortened, td_shortened(line, max_bytes));
	for (const char *c = shortened; *c; c++)
		td_write(out, *c == '\t' ? " " : c, 1);
	return NULL;
}

// The start of a text, on one line.
static struct td_error *write_gist(const char *text, struct td_writer *out)
{
	TD_AUTO_WRITER struct td_writer words = { 0 };
	for (const char *c = text; *c && words.size <= 2 * (size_t)MAX_GIST_BYTES; c++)
		if (!isspace((unsigned char)*c))
			td_write_char(&words, *c);
		else if (c[1] && !isspace((unsigned char)c[1]))
			td_write_char(&words, ' ');
	TD_TRY(td_writer_finish(&words));
	const char *line = words.data;
	return take_line(&line, MAX_GIST_BYTES, out);
}

static struct td_error *print_message(const char *message, FILE *out)
{
	for (size_t i = 1; i <= MAX_MESSAGE_LINES && *message; i++) {
		TD_AUTO_WRITER struct td_writer line = { 0 };
		td_write_text(&line, "  > ");
		TD_TRY(take_line(&message, MAX_TEXT_BYTES, &line));
		if (i == MAX_MESSAGE_LINES && *message)
			td_write_text(&line, " ...");
		TD_TRY(print_written(&line, out));
	}
	return NULL;
}

static const char *describe_kind(struct json_object *failure)
{
	static const char *const texts[][2] = {
		{ "check", "a check failed" },
		{ "crash", "a crash" },
		{ "exception", "an uncaught exception" },
		{ "panic", "a panic" },
		{ "sanitizer", "a sanitizer's report" },
		{ "hang", "a hang" },
		{ "exit", "no failed check or crash was found" },
	};
	const char *kind = td_get_string(failure, "kind");
	if (td_get_bool(failure, "inferred", false) && td_text_equal(kind, "check"))
		return "a check seems to have failed";
	for (size_t i = 0; i < TD_COUNT(texts); i++)
		if (td_text_equal(kind, texts[i][0]))
			return texts[i][1];
	return kind ?: "?";
}

static struct td_error *print_headline(struct json_object *explanation, struct json_object *failure,
				       FILE *out)
{
	TD_AUTO_WRITER struct td_writer line = { 0 };
	const char *test = td_get_string(failure, "test");
	td_write_text(&line, test ? "FAILED " : "FAILED");
	if (test)
		TD_TRY(take_line(&test, MAX_TEXT_BYTES, &line));
	td_writef(&line, ": %s", describe_kind(failure));
	struct json_object *tests = td_get_member(explanation, "tests", json_type_object);
	if (td_get_string(tests, "framework") && td_get_u64(tests, "failed", 0) &&
	    td_get_u64(tests, "total", 0) > 1)
		td_writef(&line, " (%" PRIu64 " of %" PRIu64 " tests)",
			  td_get_u64(tests, "failed", 0), td_get_u64(tests, "total", 0));
	return print_written(&line, out);
}

static bool is_own(struct json_object *stack, size_t place)
{
	return td_get_bool(item_of(stack, place), "own", false);
}

static bool is_hang(struct json_object *failure)
{
	return td_text_equal(td_get_string(failure, "kind"), "hang");
}

// The function that own code called. For a check or a panic, that would only be what reports it.
static const char *callee_of(struct json_object *failure)
{
	size_t frame = td_get_u64(failure, "frame", 0);
	if (!frame || !(is_hang(failure) || td_text_equal(td_get_string(failure, "kind"), "crash")))
		return NULL;
	return td_get_string(item_of(array_of(failure, "stack"), frame - 1), "function");
}

// A frame says more than the failure itself where there is no debug information.
static struct json_object *frame_of(struct json_object *failure)
{
	return item_of(array_of(failure, "stack"), td_get_u64(failure, "frame", SIZE_MAX));
}

static struct td_error *write_whereabouts(struct json_object *failure, struct td_writer *line)
{
	td_place_write(frame_of(failure), line);
	const char *callee = callee_of(failure);
	if (!callee || strstr(td_get_string(failure, "message") ?: "", callee))
		return NULL;
	td_write_text(line, ", inside ");
	return take_line(&callee, MAX_GIST_BYTES, line);
}

// Frames that are not own are folded, and those beyond the last own one left out. A stack without
// any own frame is shown as it is.
static struct td_error *print_callers(struct json_object *failure, FILE *out)
{
	struct json_object *stack = array_of(failure, "stack");
	size_t end = td_get_length(stack);
	bool folds = td_frames_find_own(stack) < end;
	while (folds && !is_own(stack, end - 1))
		end--;
	size_t at = td_get_u64(failure, "frame", end) + 1;
	for (size_t lines = 0; at < end && lines < MAX_STACK_LINES; lines++, at++) {
		size_t folded = 0;
		for (; folds && !is_own(stack, at); at++)
			folded++;
		TD_AUTO_WRITER struct td_writer line = { 0 };
		td_write_text(&line, "  called by ");
		td_place_write(item_of(stack, at), &line);
		if (folded)
			td_writef(&line, ", through %zu library frame%s", folded,
				  folded == 1 ? "" : "s");
		TD_TRY(print_written(&line, out));
	}
	if (at < end)
		td_print(out, "  ... and further callers");
	return NULL;
}

static struct td_error *print_related(struct json_object *related, FILE *out)
{
	const char *role = td_get_string(related, "role");
	const char *lead = td_text_equal(role, "free")	     ? "  freed in " :
			   td_text_equal(role, "allocation") ? "  allocated in " :
							       "  racing with ";
	return print_place(lead, frame_of(related), out);
}

static struct td_error *print_failure(struct json_object *explanation, struct json_object *failure,
				      FILE *out)
{
	TD_TRY(print_headline(explanation, failure, out));
	TD_TRY(print_message(td_get_string(failure, "message") ?: "", out));
	// How the system's code exits says nothing.
	if (!frame_of(failure) || (td_text_equal(td_get_string(failure, "kind"), "exit") &&
				   !td_get_bool(frame_of(failure), "own", false)))
		return NULL;
	TD_AUTO_WRITER struct td_writer line = { 0 };
	td_write_text(&line, "  in ");
	TD_TRY(write_whereabouts(failure, &line));
	TD_TRY(print_written(&line, out));
	TD_TRY(td_excerpt_print(failure, 1, 1, out));
	TD_TRY(print_callers(failure, out));
	struct json_object *related = array_of(failure, "related");
	for (size_t i = 0; i < td_get_length(related); i++)
		TD_TRY(print_related(item_of(related, i), out));
	return NULL;
}

static struct td_error *print_in_brief(struct json_object *failure, FILE *out)
{
	TD_AUTO_WRITER struct td_writer line = { 0 };
	const char *test = td_get_string(failure, "test");
	td_write_text(&line, is_hang(failure) ? "Also stuck:" : "Also failed:");
	if (test) {
		td_write_char(&line, ' ');
		TD_TRY(take_line(&test, MAX_GIST_BYTES, &line));
	}
	if (frame_of(failure)) {
		td_write_text(&line, test ? ", in " : " ");
		TD_TRY(write_whereabouts(failure, &line));
	}
	const char *message = td_get_string(failure, "message") ?: "";
	td_write_text(&line, *message ? ": " : "");
	TD_TRY(write_gist(message, &line));
	return print_written(&line, out);
}

// As a check in a loop fails.
static bool is_repeat(struct json_object *failures, size_t place)
{
	static const char *const keys[] = { "test", "kind", "file", "line", "function" };
	for (size_t earlier = 0; earlier < place; earlier++) {
		size_t same = 0;
		while (same < TD_COUNT(keys) &&
		       json_object_equal(
			       json_object_object_get(item_of(failures, earlier), keys[same]),
			       json_object_object_get(item_of(failures, place), keys[same])))
			same++;
		if (same == TD_COUNT(keys))
			return true;
	}
	return false;
}

static struct td_error *print_other_failures(struct json_object *explanation, FILE *out)
{
	struct json_object *failures = array_of(explanation, "failures");
	uint64_t others = 0, waits = 0;
	for (size_t i = 1; i < td_get_length(failures); i++) {
		struct json_object *failure = item_of(failures, i);
		if (is_hang(failure) ? waits == MAX_OTHER_WAITS :
				       others == MAX_OTHER_FAILURES || is_repeat(failures, i))
			continue;
		TD_TRY(print_in_brief(failure, out));
		++*(is_hang(failure) ? &waits : &others);
	}
	uint64_t total = td_get_u64(explanation, "failureCount", 0), shown = 1 + others + waits;
	if (total > shown)
		td_print(out, "... and %" PRIu64 " more failure%s", total - shown,
			 total - shown == 1 ? "" : "s");
	return NULL;
}

static struct td_error *print_suspect(struct json_object *suspect, size_t place, FILE *out)
{
	char lead[32];
	snprintf(lead, sizeof(lead), "Suspect %zu: ", place + 1);
	TD_TRY(print_place(lead, suspect, out));
	struct json_object *reasons = array_of(suspect, "reasons");
	for (size_t i = 0; i < TD_MIN(td_get_length(reasons), place ? 1 : MAX_REASONS); i++)
		td_print(out, "  - %s", td_get_string(item_of(reasons, i), "detail") ?: "");
	// The condition that led to a line is usually just above it.
	return td_excerpt_print(suspect, 2, 1, out);
}

static struct td_error *print_baselines(struct json_object *runs, FILE *out)
{
	size_t count = td_get_length(runs);
	struct json_object *best = item_of(runs, 0);
	TD_AUTO_WRITER struct td_writer line = { 0 };
	if (td_get_string(best, "id"))
		td_writef(&line, "Compared with the passing run %s", td_get_string(best, "id"));
	else
		td_write_text(&line, "Compared with another token's passing run");
	if (td_get_string(best, "branch"))
		td_writef(&line, " of %s", td_get_string(best, "branch"));
	if (td_get_string(best, "commit"))
		td_writef(&line, " at %.*s", COMMIT_DIGITS, td_get_string(best, "commit"));
	if (count > 1)
		td_writef(&line, ", and %zu more", count - 1);
	td_write_char(&line, '.');
	return print_written(&line, out);
}

struct td_error *td_explanation_print(struct json_object *explanation,
				      const struct td_client *client, const char *id,
				      bool shows_values, FILE *out)
{
	struct json_object *failure = item_of(array_of(explanation, "failures"), 0);
	if (failure) {
		TD_TRY(print_failure(explanation, failure, out));
		if (shows_values)
			TD_TRY(td_values_print(failure, out));
		TD_TRY(print_other_failures(explanation, out));
		fputc('\n', out);
	} else if (td_text_equal(td_get_string(explanation, "outcome"), "passed")) {
		td_print(out, "The run passed: there is no failure to explain.");
	}
	struct json_object *suspects = array_of(explanation, "suspects");
	for (size_t i = 0; i < TD_MIN(td_get_length(suspects), MAX_SUSPECTS); i++)
		TD_TRY(print_suspect(item_of(suspects, i), i, out));
	if (td_get_length(suspects))
		fputc('\n', out);
	struct json_object *runs = array_of(explanation, "baselineRuns");
	if (failure && td_get_length(runs))
		TD_TRY(print_baselines(runs, out));
	struct json_object *notes = array_of(explanation, "notes");
	for (size_t i = 0; i < td_get_length(notes); i++)
		td_print(out, "Note: %s", td_get_string(item_of(notes, i), "detail") ?: "");
	td_print(out, "The whole run: %s" TD_DASHBOARD_PATH "/%s", td_client_url(client), id);
	return NULL;
}
