// Where two runs went different ways, and the lines that ran in only one.
#include <json-c/json.h>

#include "base/text.h"
#include "trace/compare/diff.h"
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

static bool has_module(const struct td_trace *trace, const char *name)
{
	td_vec_each (module, &trace->bundle.modules) {
		if (td_text_equal(td_base_name(module->system_path), name))
			return true;
	}
	return false;
}

static struct td_error *read_scope(const struct td_query *query, struct td_diff_scope *scope)
{
	struct json_object *names = json_object_object_get(query->args, "module");
	for (size_t i = 0; i < td_get_length(names); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(names, i));
		if (!has_module(query->trace, name) && !has_module(query->against[0], name))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"neither trace has a module \"%.80s\"; give a \"name\" from /modules",
				name);
		TD_TRY(td_vec_push(&scope->modules, name));
	}
	return NULL;
}

// A thread that is not named is the counterpart of the other.
static struct td_error *read_threads(const struct td_query *query, struct td_thread_pair *ret)
{
	const char *tid = td_get_string(query->args, "tid");
	const char *against_tid = td_get_string(query->args, "againstTid");
	if (!tid && !against_tid)
		return td_thread_pair_default(query->trace, query->against[0], ret);
	TD_TRY(td_read_thread(query->trace, tid, &ret->here));
	TD_TRY(td_read_thread(query->against[0], against_tid, &ret->there));
	if (!tid)
		return td_thread_counterpart(&ret->there, query->trace, &ret->here);
	return against_tid ? NULL :
			     td_thread_counterpart(&ret->here, query->against[0], &ret->there);
}

static struct td_error *read_comparison(const struct td_query *query, struct td_comparison *ret)
{
	struct json_object *args = query->args;
	TD_TRY(read_threads(query, &ret->threads));
	ret->start = td_thread_index(&ret->threads.here, td_get_i64(args, "start", 0));
	ret->against_start =
		td_thread_index(&ret->threads.there, td_get_i64(args, "againstStart", 0));
	ret->limit = td_get_u64(args, "limit", DEFAULT_LIMIT);
	return NULL;
}

static struct td_error *write_divergence(struct td_json *json,
					 const struct td_replay_thread *thread,
					 const struct td_divergence *divergence)
{
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace backtrace = { .limit = MAX_FRAMES };
	TD_TRY(td_backtrace_at(thread, divergence->index, &backtrace));
	if (!backtrace.frames.count)
		return td_error_new(TD_INTERNAL, "the index has no stack for a branch that ran");
	const struct td_backtrace_frame *inner = backtrace.frames.items;
	td_json_begin_object(json, NULL);
	td_json_u64(json, "index", divergence->index);
	td_json_u64(json, "againstIndex", divergence->against_index);
	td_json_string(json, "module", inner->module);
	td_json_string(json, "function", backtrace.function);
	td_json_string(json, "file", inner->file);
	td_json_u64_if(json, "line", inner->line, inner->line);
	td_json_bool(json, "certain", divergence->is_certain);
	td_json_u64(json, "depth", backtrace.depth);
	td_backtrace_write(&backtrace, json, "stack");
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
	td_json_u64(json, "tid", comparison->threads.here.tid);
	td_json_u64(json, "againstTid", comparison->threads.there.tid);
	td_json_string(json, "comparedBy", way_names[td_diff_loosest_way(pair)]);
	td_json_begin_object(json, "stopped");
	td_json_string(json, "reason", stop_names[comparison->stop]);
	td_json_u64(json, "index", comparison->stop_index);
	td_json_u64(json, "againstIndex", comparison->against_stop_index);
	td_json_bool(json, "certain", comparison->is_certain);
	td_json_end_object(json);
	td_json_u64(json, "unpairedCalls", comparison->unpaired_calls);
}

static struct td_error *write_reply(const struct td_query *query, const struct td_diff *diff,
				    const struct td_comparison *comparison)
{
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	write_outcome(&json, diff->pairs.items, comparison);
	td_json_begin_array(&json, "divergences");
	for (size_t i = 0; i < comparison->divergences.count && !query->out->error; i++)
		TD_TRY(write_divergence(&json, &comparison->threads.here,
					&comparison->divergences.items[i]));
	td_json_end_array(&json);
	TD_TRY(write_only(&json, diff, td_get_u64(query->args, "lineLimit", DEFAULT_LINE_LIMIT)));
	td_json_string(&json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_string(&json, "againstCaveat", td_omissions_caveat(query->against[0]->omissions));
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_diff(const struct td_query *query)
{
	TD_CLEANUP(td_diff_scope_deinit) struct td_diff_scope scope = { 0 };
	TD_CLEANUP(td_comparison_deinit) struct td_comparison comparison = { 0 };
	TD_TRY(read_scope(query, &scope));
	TD_TRY(read_comparison(query, &comparison));

	TD_CLEANUP(td_diff_deinit) struct td_diff diff = { 0 };
	TD_TRY(td_diff_init(&diff, query->trace, &query->against[0], 1, &scope));
	TD_TRY(td_diff_compare(diff.pairs.items, &comparison));
	return write_reply(query, &diff, &comparison);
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
