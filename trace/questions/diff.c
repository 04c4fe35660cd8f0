// Where two runs went different ways, and the lines that ran in only one.
#include <json-c/json.h>

#include "trace/compare/survey.h"
#include "trace/questions/arguments.h"
#include "trace/questions/query.h"
#include "trace/questions/stack.h"

#define DEFAULT_LIMIT 100
#define DEFAULT_LINE_LIMIT 1000
#define MAX_FRAMES 64

static const char *const way_names[] = {
	[TD_DIFF_BY_ADDRESS] = "address",
	[TD_DIFF_BY_LINE] = "line",
	[TD_DIFF_BY_FUNCTION] = "function",
};

static const char *const stop_names[] = {
	[TD_DIFF_BOTH_ENDED] = "both-ended",
	[TD_DIFF_ENDED_HERE] = "ended-here",
	[TD_DIFF_ENDED_THERE] = "ended-there",
	[TD_DIFF_GAP] = "gap",
	[TD_DIFF_UNALIGNED] = "unaligned",
	[TD_DIFF_NO_CODE] = "no-code",
	[TD_DIFF_LIMIT] = "limit",
	[TD_DIFF_TOO_LONG] = "too-long",
};

static const char *const doubt_names[] = {
	[TD_DOUBT_ROUND] = "round",
	[TD_DOUBT_OPTIMISER] = "optimiser",
};

static struct td_error *read_scope(const struct td_query *query, struct td_diff_scope *scope)
{
	struct json_object *modules = json_object_object_get(query->args, "module");
	struct json_object *paths = json_object_object_get(query->args, "path");
	for (size_t i = 0; i < td_get_length(modules); i++)
		TD_TRY(td_vec_push(&scope->modules,
				   json_object_get_string(json_object_array_get_idx(modules, i))));
	for (size_t i = 0; i < td_get_length(paths); i++)
		TD_TRY(td_vec_push(&scope->paths,
				   json_object_get_string(json_object_array_get_idx(paths, i))));
	return td_diff_scope_check(scope, query->trace, query->against[0]);
}

static struct td_error *read_survey(const struct td_query *query, struct td_diff_survey *survey)
{
	struct json_object *args = query->args;
	const char *tid = td_get_string(args, "tid");
	const char *against_tid = td_get_string(args, "againstTid");
	if (tid)
		TD_TRY(td_read_thread(query->trace, tid, &survey->here.thread));
	if (against_tid)
		TD_TRY(td_read_thread(query->against[0], against_tid, &survey->there.thread));
	survey->start = td_get_i64(args, "start", 0);
	survey->against_start = td_get_i64(args, "againstStart", 0);
	survey->has_starts = survey->start || survey->against_start;
	survey->from = td_get_string(args, "from");
	survey->limit = td_get_u64(args, "limit", DEFAULT_LIMIT);
	return NULL;
}

static void write_spots(struct td_json *json, const struct td_diff_pair *pair, struct td_spot here,
			struct td_spot there)
{
	td_json_u64(json, "tid", pair->here.threads.items[here.thread].tid);
	td_json_u64(json, "againstTid", pair->there.threads.items[there.thread].tid);
	td_json_u64(json, "index", here.index);
	td_json_u64(json, "againstIndex", there.index);
}

// Fills an empty backtrace, and finds the frame at which to show the branch.
static struct td_error *read_branch(const struct td_diff_code *code, struct td_spot spot,
				    struct td_backtrace *backtrace, size_t *ret_shown)
{
	backtrace->limit = MAX_FRAMES;
	TD_TRY(td_backtrace_at(&code->threads.items[spot.thread], spot.index, backtrace));
	if (!backtrace->frames.count)
		return td_error_new(TD_INTERNAL, "the index has no stack for a branch that ran");
	*ret_shown = td_diff_scope_find_frame(code->scope, backtrace);
	return NULL;
}

static struct td_error *write_divergence(struct td_json *json, struct td_diff_pair *pair,
					 size_t number, const struct td_divergence *divergence)
{
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace backtrace = { 0 };
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace other = { 0 };
	size_t shown = 0, other_shown = 0;
	TD_TRY(read_branch(&pair->here, divergence->here, &backtrace, &shown));
	TD_TRY(read_branch(&pair->there, divergence->there, &other, &other_shown));
	const struct td_backtrace_frame *frame = &backtrace.frames.items[shown];
	td_json_begin_object(json, NULL);
	td_json_u64(json, "pair", number);
	write_spots(json, pair, divergence->here, divergence->there);
	td_json_u64(json, "count", divergence->count);
	td_json_string(json, "module", frame->module);
	td_json_string(json, "function", backtrace.function);
	td_json_string(json, "file", frame->file);
	td_json_u64_if(json, "line", frame->line, frame->line);
	td_json_bool(json, "certain", !divergence->doubt);
	td_json_string(json, "doubt", doubt_names[divergence->doubt]);
	td_json_u64(json, "frame", shown);
	td_json_u64(json, "depth", backtrace.depth);
	td_backtrace_write(&backtrace, json, "stack");
	td_backtrace_write_frame(&other.frames.items[other_shown], json, "againstPlace");
	td_json_end_object(json);
	return NULL;
}

static void write_lines(struct td_json *json, const char *key, const struct td_diff_lines *lines,
			uint64_t limit)
{
	td_json_begin_array(json, key);
	for (size_t i = 0; i < TD_MIN(lines->list.count, limit); i++) {
		const struct td_diff_line *line = &lines->list.items[i];
		td_json_begin_object(json, NULL);
		td_json_string(json, "module", line->module);
		td_json_string(json, "function", line->function);
		td_json_string(json, "file", line->file);
		td_json_u64(json, "line", line->line);
		td_json_bool(json, "own", line->is_own);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

static struct td_error *write_only(struct td_json *json, const struct td_diff *diff, uint64_t limit)
{
	TD_CLEANUP(td_diff_lines_deinit) struct td_diff_lines here = { 0 };
	TD_CLEANUP(td_diff_lines_deinit) struct td_diff_lines there = { 0 };
	TD_TRY(td_diff_only_here(diff, &here));
	TD_TRY(td_diff_only_there(diff->pairs.items, &there));
	write_lines(json, "onlyHere", &here, limit);
	td_json_u64(json, "onlyHereTotal", here.list.count);
	write_lines(json, "onlyThere", &there, limit);
	td_json_u64(json, "onlyThereTotal", there.list.count);
	return NULL;
}

static void write_outcome(struct td_json *json, const struct td_diff_pair *pair,
			  const struct td_comparison *comparison)
{
	td_json_u64(json, "tid", comparison->here.thread.tid);
	td_json_u64(json, "againstTid", comparison->there.thread.tid);
	td_json_u64_if(json, "goroutine", comparison->here.goroutine, comparison->here.goroutine);
	td_json_u64_if(json, "againstGoroutine", comparison->there.goroutine,
		       comparison->there.goroutine);
	td_json_begin_object(json, "stopped");
	td_json_string(json, "reason", stop_names[comparison->stop]);
	write_spots(json, pair, comparison->stop_here, comparison->stop_there);
	td_json_bool(json, "certain", comparison->is_certain);
	td_json_end_object(json);
	td_json_u64(json, "unpairedCalls", comparison->unpaired_calls);
}

static struct td_error *write_survey(struct td_json *json, struct td_diff_pair *pair,
				     const struct td_diff_survey *survey)
{
	write_outcome(json, pair, survey->comparisons.items);
	td_json_begin_array(json, "pairs");
	td_vec_each (comparison, &survey->comparisons) {
		td_json_begin_object(json, NULL);
		write_outcome(json, pair, comparison);
		td_json_end_object(json);
	}
	td_json_end_array(json);
	td_json_u64(json, "unpairedHere", survey->unpaired_here);
	td_json_u64(json, "unpairedThere", survey->unpaired_there);
	td_json_begin_array(json, "divergences");
	for (size_t i = 0; i < survey->comparisons.count && !json->out->error; i++) {
		td_vec_each (divergence, &survey->comparisons.items[i].divergences)
			TD_TRY(write_divergence(json, pair, i, divergence));
	}
	td_json_end_array(json);
	return NULL;
}

static struct td_error *write_reply(const struct td_query *query, const struct td_diff *diff,
				    const struct td_diff_survey *survey)
{
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "comparedBy", way_names[td_diff_loosest_way(diff->pairs.items)]);
	TD_TRY(write_survey(&json, diff->pairs.items, survey));
	TD_TRY(write_only(&json, diff, td_get_u64(query->args, "lineLimit", DEFAULT_LINE_LIMIT)));
	td_json_string(&json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_string(&json, "againstCaveat", td_omissions_caveat(query->against[0]->omissions));
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_diff(const struct td_query *query)
{
	TD_CLEANUP(td_diff_scope_deinit) struct td_diff_scope scope = { 0 };
	TD_CLEANUP(td_diff_survey_deinit) struct td_diff_survey survey = { 0 };
	TD_TRY(read_scope(query, &scope));
	TD_TRY(read_survey(query, &survey));

	TD_CLEANUP(td_diff_deinit) struct td_diff diff = { 0 };
	TD_TRY(td_diff_init(&diff, query->trace, &query->against[0], 1, &scope));
	TD_TRY(td_diff_survey_run(&survey, diff.pairs.items));
	return write_reply(query, &diff, &survey);
}

static struct td_error *check_diff(struct json_object *args, const char *format)
{
	(void)format;
	if (td_get_string(args, "against"))
		return NULL;
	return td_error_new(TD_BAD_ARGUMENT,
			    "parameter \"against\" is needed: the id of the trace to compare with");
}

static const struct td_parameter parameters[] = {
	{ "against", TD_STRING },
	{ "module", TD_STRING, .repeated = true },
	{ "path", TD_STRING, .repeated = true },
	{ "from", TD_STRING },
	{ "tid", TD_STRING },
	{ "againstTid", TD_STRING },
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "againstStart", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "limit", TD_INTEGER, 1, 1000 },
	{ "lineLimit", TD_INTEGER, 0, TD_MAX_PAGE_ITEMS },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_diff_question = {
	.path = "/v1/traces/{id}/diff",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_diff,
	.check = check_diff,
};
