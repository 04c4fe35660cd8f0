// tracedepot diff
#include <inttypes.h>

#include "base/text.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/frames.h"
#include "service/output/print.h"

#define MAX_THREADS 32
#define MAX_DIVERGENCES 3 // of each thread
#define MAX_LINES 20
#define UNCERTAIN \
	"uncertain: after a gap or a lost start, the runs may be in different rounds of a loop"

struct runs {
	struct td_remote_trace here;
	char *against_id;
};

static void runs_deinit(struct runs *runs)
{
	td_remote_trace_close(&runs->here);
	free(runs->against_id);
}

static struct td_error *take_baseline(struct runs *runs, struct json_object *trace)
{
	TD_AUTO_JSON struct json_object *reply = NULL;
	TD_TRY(td_remote_get(runs->here.client, runs->here.id, "/baselines?limit=1", &reply));
	struct json_object *baselines = td_get_member(reply, "baselines", json_type_array);
	if (!td_get_length(baselines))
		return td_error_new(
			TD_NOT_FOUND,
			"found no passing run of '%s' on its own, target or default branch: name a trace to compare with, or keep some with 'record --keep-passing'",
			td_get_string(trace, "name") ?: "");
	struct json_object *best = json_object_array_get_idx(baselines, 0);
	struct json_object *other = td_get_member(best, "trace", json_type_object);
	TD_TRY_ALLOC(runs->against_id, strdup(td_get_string(other, "id") ?: ""));
	const char *likeness = td_get_string(best, "likeness") ?: "?";
	if (!td_text_equal(likeness, "name-and-command"))
		td_print(
			stderr,
			"tracedepot: comparing with the passing run '%s', which has the same %s but may be another test",
			td_get_string(other, "name") ?: "", likeness);
	return NULL;
}

static struct td_error *open_against(struct runs *runs, const struct td_arguments *arguments)
{
	TD_TRY(td_remote_find_other(arguments, &runs->here, arguments->operands.items[1],
				    &runs->against_id));
	TD_AUTO_JSON struct json_object *trace = NULL;
	return td_remote_get(runs->here.client, runs->against_id, "?wait=true", &trace);
}

// Without a tid the server picks the threads. Only that reply has lines: they cover all threads.
static struct td_error *compare(const struct runs *runs, const uint64_t *tid,
				struct json_object **ret)
{
	TD_AUTO_WRITER struct td_writer query = { 0 };
	td_writef(&query, "/diff?limit=%d&lineLimit=%d&against=", MAX_DIVERGENCES, tid ? 0 : 10000);
	td_target_escape(&query, runs->against_id);
	if (tid)
		td_writef(&query, "&tid=%" PRIu64, *tid);
	TD_TRY(td_writer_finish(&query));
	return td_remote_get(runs->here.client, runs->here.id, query.data, ret);
}

// A branch in a library's header is shown where the program called it.
static struct td_error *print_divergence(struct json_object *divergence)
{
	struct json_object *stack = td_get_member(divergence, "stack", json_type_array);
	size_t own = td_frames_find_own(stack), count = td_get_length(stack);
	size_t first = own < count ? own : 0;
	for (size_t i = first; i < TD_MIN(count, first + 2); i++) {
		TD_AUTO_WRITER struct td_writer line = { 0 };
		struct json_object *frame = json_object_array_get_idx(stack, i);
		if (i == first)
			td_writef(&line, "   #%" PRIu64 " %s ", td_get_u64(divergence, "index", 0),
				  first ? "in library code called by" : "in");
		else if (td_get_string(frame, "file") && td_get_bool(frame, "own", false))
			td_write_text(&line, "      called by ");
		else
			break;
		td_frame_write(frame, &line);
		TD_TRY(td_writer_finish(&line));
		td_print(stdout, "%s", line.data);
	}
	if (!td_get_bool(divergence, "certain", true))
		td_print(stdout, "      " UNCERTAIN);
	return NULL;
}

static const char *explain_stop(const char *reason)
{
	static const char *const texts[][2] = {
		{ "both-ended", "followed to the end" },
		{ "ended-here", "this one ended first" },
		{ "ended-there", "the other ended first" },
		{ "gap", "followed up to a gap" },
		{ "unaligned", "they begin at different places; try a larger --buffer-size" },
		{ "no-code", "one ran only the system's code" },
		{ "limit", "there are more" },
		{ "too-long", "too long to follow to the end" },
	};
	for (size_t i = 0; i < TD_COUNT(texts); i++)
		if (td_text_equal(reason, texts[i][0]))
			return texts[i][1];
	return reason ?: "?";
}

static struct td_error *print_thread(struct json_object *reply)
{
	struct json_object *found = td_get_member(reply, "divergences", json_type_array);
	struct json_object *stopped = td_get_member(reply, "stopped", json_type_object);
	td_print(stdout, "Thread %" PRIu64 " against %" PRIu64 ": %s (%s)",
		 td_get_u64(reply, "tid", 0), td_get_u64(reply, "againstTid", 0),
		 td_get_length(found) ? "went another way" : "no divergence found",
		 explain_stop(td_get_string(stopped, "reason")));
	if (!td_get_length(found) && !td_get_bool(stopped, "certain", true))
		td_print(stdout, "   " UNCERTAIN);
	for (size_t i = 0; i < td_get_length(found); i++)
		TD_TRY(print_divergence(json_object_array_get_idx(found, i)));
	return NULL;
}

// `caveat` is that of the other trace, or NULL.
static void print_lines(struct json_object *reply, const char *key, const char *id,
			const char *caveat)
{
	struct json_object *lines = td_get_member(reply, key, json_type_array);
	size_t count = 0;
	for (size_t i = 0; i < td_get_length(lines); i++) {
		struct json_object *line = json_object_array_get_idx(lines, i);
		const char *file = td_get_string(line, "file") ?: "?";
		if (!td_get_bool(line, "own", false) || count++ >= MAX_LINES)
			continue;
		if (count == 1) {
			putchar('\n');
			td_print(
				stdout,
				caveat ?
					"Lines that ran in %s, and are not in what was kept of the other:" :
					"Lines that ran only in %s:",
				id);
		}
		td_print(stdout, "   %s:%" PRIu64 " in %s", file, td_get_u64(line, "line", 0),
			 td_get_string(line, "function") ?: "?");
	}
	if (count > MAX_LINES)
		td_print(stdout, "   ... and more");
	if (count && caveat)
		td_print(stdout, "   (%s)", caveat);
}

static struct td_error *print_comparison(const struct runs *runs)
{
	TD_AUTO_JSON struct json_object *first = NULL, *page = NULL;
	TD_TRY(compare(runs, NULL, &first));
	TD_TRY(td_remote_get(runs->here.client, runs->here.id, "/threads?limit=1000", &page));
	td_print(stdout, "Compared by %s: %s" TD_DASHBOARD_PATH "/%s/compare?against=%s",
		 td_get_string(first, "comparedBy") ?: "nothing", td_client_url(runs->here.client),
		 runs->here.id, runs->against_id);
	putchar('\n');
	TD_TRY(print_thread(first));
	struct json_object *threads = td_get_member(page, "threads", json_type_array);
	for (size_t i = 0; i < TD_MIN(td_get_length(threads), MAX_THREADS); i++) {
		uint64_t tid = td_get_u64(json_object_array_get_idx(threads, i), "tid", 0);
		if (tid == td_get_u64(first, "tid", 0))
			continue;
		TD_AUTO_JSON struct json_object *reply = NULL;
		TD_TRY(compare(runs, &tid, &reply));
		TD_TRY(print_thread(reply));
	}
	if (td_get_length(threads) > MAX_THREADS)
		td_print(stdout, "Threads after the first %d were not compared.", MAX_THREADS);
	print_lines(first, "onlyHere", runs->here.id, td_get_string(first, "againstCaveat"));
	print_lines(first, "onlyThere", runs->against_id, td_get_string(first, "caveat"));
	return NULL;
}

static struct td_error *diff(const struct td_arguments *arguments)
{
	TD_CLEANUP(runs_deinit) struct runs runs = { 0 };
	TD_TRY(td_remote_trace_open(arguments, arguments->operands.items[0], &runs.here));
	TD_AUTO_JSON struct json_object *trace = NULL;
	TD_TRY(td_remote_get(runs.here.client, runs.here.id, "?wait=true", &trace));
	TD_TRY(arguments->operands.count > 1 ? open_against(&runs, arguments) :
					       take_baseline(&runs, trace));
	return print_comparison(&runs);
}

static const struct td_option options[] = {
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_diff_command = {
	.name = "diff",
	.operands = "TRACE [OTHER]",
	.min_operands = 1,
	.max_operands = 2,
	.summary = "Show where a run went another way than a passing one",
	.details =
		"TRACE and OTHER are ids, the starts of ids, or URLs. Without OTHER, it takes the\n"
		"passing run that the server finds most alike, from the main branch first.\n",
	.options = options,
	.run = diff,
};
