// tracedepot diff
#include <inttypes.h>

#include "base/text.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/output/frames.h"
#include "service/output/print.h"

#define MAX_PAIRS 8
#define MAX_DIVERGENCES 5 // of each pair
#define MAX_LINES 20
#define OTHER_ROUND \
	"uncertain: after a gap or a lost start, the runs may be in different rounds of a loop"
#define OPTIMISER "uncertain: the builds order this function's branches differently"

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

static struct td_error *compare(const struct runs *runs, const struct td_arguments *arguments,
				struct json_object **ret)
{
	TD_AUTO_WRITER struct td_writer query = { 0 };
	td_write_text(&query, "/diff?lineLimit=10000&against=");
	td_target_escape(&query, runs->against_id);
	static const char *const names[] = { "module", "path", "tid", "from" };
	for (size_t i = 0; i < TD_COUNT(names); i++) {
		const char *value;
		for (size_t n = 0; (value = td_option_item(arguments, names[i], n)); n++) {
			td_writef(&query, "&%s=", names[i]);
			td_target_escape(&query, value);
		}
	}
	TD_TRY(td_writer_finish(&query));
	return td_remote_get(runs->here.client, runs->here.id, query.data, ret);
}

// A branch in a library's header is shown where the program called it.
static struct td_error *print_divergence(struct json_object *divergence)
{
	struct json_object *stack = td_get_member(divergence, "stack", json_type_array);
	size_t first = td_get_u64(divergence, "frame", 0);
	uint64_t count = td_get_u64(divergence, "count", 1);
	for (size_t i = first; i < TD_MIN(td_get_length(stack), first + 2); i++) {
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
		if (i == first && count > 1)
			td_writef(&line, " (%" PRIu64 " times)", count);
		TD_TRY(td_writer_finish(&line));
		td_print(stdout, "%s", line.data);
	}
	const char *doubt = td_get_string(divergence, "doubt");
	if (doubt)
		td_print(stdout, "      %s",
			 td_text_equal(doubt, "round") ? OTHER_ROUND : OPTIMISER);
	return NULL;
}

static const char *explain_stop(const char *reason)
{
	static const char *const texts[][2] = {
		{ "both-ended", "followed to the end" },
		{ "ended-here", "this one ended first" },
		{ "ended-there", "the other ended first" },
		{ "gap", "followed up to a gap" },
		{ "unaligned", "found no place from which both go alike" },
		{ "no-code", "one ran none of the code that is compared" },
		{ "limit", "followed up to the limit of divergences" },
		{ "too-long", "too long to follow to the end" },
	};
	for (size_t i = 0; i < TD_COUNT(texts); i++)
		if (td_text_equal(reason, texts[i][0]))
			return texts[i][1];
	return reason ?: "?";
}

// The divergences of one pair, which lie together in the reply.
struct found {
	struct json_object *all;
	size_t start, count;
};

static struct td_error *print_pair(struct json_object *pair, struct found found)
{
	struct json_object *stopped = td_get_member(pair, "stopped", json_type_object);
	bool is_goroutine = td_get_u64(pair, "goroutine", 0);
	td_print(stdout, "%s %" PRIu64 " against %" PRIu64 ": %s (%s)",
		 is_goroutine ? "Goroutine" : "Thread",
		 td_get_u64(pair, is_goroutine ? "goroutine" : "tid", 0),
		 td_get_u64(pair, is_goroutine ? "againstGoroutine" : "againstTid", 0),
		 found.count ? "went another way" : "no divergence found",
		 explain_stop(td_get_string(stopped, "reason")));
	if (!found.count && !td_get_bool(stopped, "certain", true))
		td_print(stdout, "   " OTHER_ROUND);
	for (size_t i = 0; i < TD_MIN(found.count, MAX_DIVERGENCES); i++)
		TD_TRY(print_divergence(json_object_array_get_idx(found.all, found.start + i)));
	if (found.count > MAX_DIVERGENCES)
		td_print(stdout, "   ... and %zu more", found.count - MAX_DIVERGENCES);
	return NULL;
}

// Of many pairs, only the first and those that diverged are shown.
static struct td_error *print_pairs(struct json_object *reply)
{
	struct json_object *pairs = td_get_member(reply, "pairs", json_type_array);
	struct found found = { td_get_member(reply, "divergences", json_type_array) };
	size_t total = td_get_length(pairs), shown = 0, diverged = 0;
	for (size_t i = 0; i < total; i++, found.start += found.count) {
		found.count = 0;
		while (found.start + found.count < td_get_length(found.all) &&
		       td_get_u64(json_object_array_get_idx(found.all, found.start + found.count),
				  "pair", 0) == i)
			found.count++;
		if (shown == MAX_PAIRS || (i && total > MAX_PAIRS && !found.count)) {
			diverged += found.count > 0;
			continue;
		}
		shown++;
		TD_TRY(print_pair(json_object_array_get_idx(pairs, i), found));
	}
	if (shown < total)
		td_print(stdout, "Other pairs: %zu, of which %zu went another way", total - shown,
			 diverged);
	uint64_t here = td_get_u64(reply, "unpairedHere", 0),
		 there = td_get_u64(reply, "unpairedThere", 0);
	if (here || there)
		td_print(stdout,
			 "Without a counterpart: %" PRIu64 " in this run, %" PRIu64 " in the other",
			 here, there);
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
		if (count++ >= MAX_LINES)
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

static struct td_error *print_comparison(const struct runs *runs,
					 const struct td_arguments *arguments)
{
	TD_AUTO_JSON struct json_object *reply = NULL;
	TD_TRY(compare(runs, arguments, &reply));
	td_print(stdout, "Compared by %s: %s" TD_DASHBOARD_PATH "/%s/compare?against=%s",
		 td_get_string(reply, "comparedBy") ?: "nothing", td_client_url(runs->here.client),
		 runs->here.id, runs->against_id);
	putchar('\n');
	TD_TRY(print_pairs(reply));
	print_lines(reply, "onlyHere", runs->here.id, td_get_string(reply, "againstCaveat"));
	print_lines(reply, "onlyThere", runs->against_id, td_get_string(reply, "caveat"));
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
	return print_comparison(&runs, arguments);
}

static const struct td_option options[] = {
	{ "module", "NAME", "compare only this module; a system library too", TD_OPTION_LIST },
	{ "path", "PATH", "compare only this source file or folder, own or not", TD_OPTION_LIST },
	{ "tid", "TID", "compare only this thread of TRACE, with its counterpart" },
	{ "from", "FUNCTION", "begin where each run first enters this function" },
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
