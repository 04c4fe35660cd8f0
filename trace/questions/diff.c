// Where two runs went different ways, and the lines that ran in only one.
#include <json-c/json.h>

#include "base/text.h"
#include "trace/compare/compare.h"
#include "trace/compare/outline.h"
#include "trace/compare/pair.h"
#include "trace/questions/questions.h"
#include "trace/replay/backtrace.h"

#define DEFAULT_LIMIT 100
#define DEFAULT_LINE_LIMIT 1000
#define MAX_FRAMES 64

static const char *const way_names[] = {
	[TD_DIFF_BY_ADDRESS] = "address",
	[TD_DIFF_BY_LINE] = "line",
	[TD_DIFF_BY_FUNCTION] = "function",
};

static bool has_module(const struct td_trace *trace, const char *name)
{
	td_vec_each (module, &trace->bundle.modules) {
		if (td_text_equal(td_base_name(module->system_path), name))
			return true;
	}
	return false;
}

static struct td_error *check_modules(const struct td_query *query, struct json_object *names)
{
	for (size_t i = 0; names && i < json_object_array_length(names); i++) {
		const char *name = json_object_get_string(json_object_array_get_idx(names, i));
		if (!has_module(query->trace, name) && !has_module(query->against, name))
			return td_error_new(
				TD_BAD_ARGUMENT,
				"neither trace has a module \"%.80s\"; give a \"name\" from /modules",
				name);
	}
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

// Returns how many there are.
static uint64_t write_only(struct td_json *json, const char *key, const struct td_diff_code *code,
			   const struct td_diff_code *other, uint64_t limit)
{
	uint64_t count = 0;
	td_json_begin_array(json, key);
	td_vec_each (line, &code->lines) {
		if (td_map_get(&other->line_by_key, line->key) != TD_NONE || count++ >= limit)
			continue;
		td_json_begin_object(json, NULL);
		td_json_string(json, "module", line->module);
		td_json_string(json, "function", line->function);
		td_json_string(json, "file", line->file);
		td_json_u64(json, "line", line->line);
		td_json_end_object(json);
	}
	td_json_end_array(json);
	return count;
}

static enum td_diff_way loosest_way(const struct td_diff_code *code)
{
	enum td_diff_way way = TD_DIFF_LEFT_OUT;
	td_vec_each (module, &code->modules)
		way = module->ran ? TD_MAX(way, module->way) : way;
	return way;
}

static void write_outcome(struct td_json *json, const struct td_comparison *comparison,
			  const struct td_path *here, const struct td_path *there)
{
	enum td_diff_way way = loosest_way(&here->code), other = loosest_way(&there->code);
	td_json_u64(json, "tid", here->thread.tid);
	td_json_u64(json, "againstTid", there->thread.tid);
	td_json_string(json, "comparedBy", way_names[TD_MAX(way, other)]);
	td_json_begin_object(json, "stopped");
	td_json_string(json, "reason", comparison->stop);
	td_json_u64(json, "index", here->move.to);
	td_json_u64(json, "againstIndex", there->move.to);
	td_json_bool(json, "certain", comparison->is_certain);
	td_json_end_object(json);
	td_json_u64(json, "unpairedCalls", comparison->unpaired_calls);
}

static struct td_error *write_reply(const struct td_query *query,
				    const struct td_comparison *comparison,
				    const struct td_path *here, const struct td_path *there)
{
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	write_outcome(&json, comparison, here, there);
	td_json_begin_array(&json, "divergences");
	for (size_t i = 0; i < comparison->divergences.count && !query->out->error; i++)
		TD_TRY(write_divergence(&json, &here->thread, &comparison->divergences.items[i]));
	td_json_end_array(&json);
	uint64_t limit = td_get_u64(query->args, "lineLimit", DEFAULT_LINE_LIMIT);
	td_json_u64(&json, "onlyHereTotal",
		    write_only(&json, "onlyHere", &here->code, &there->code, limit));
	td_json_u64(&json, "onlyThereTotal",
		    write_only(&json, "onlyThere", &there->code, &here->code, limit));
	td_json_string(&json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_string(&json, "againstCaveat", td_omissions_caveat(query->against->omissions));
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *start(struct td_path *path, struct json_object *args, const char *key)
{
	TD_TRY(td_diff_code_key_lines(&path->code));
	return td_path_start(path, td_thread_index(&path->thread, td_get_i64(args, key, 0)));
}

struct td_error *td_query_diff(const struct td_query *query)
{
	struct json_object *args = query->args, *names = json_object_object_get(args, "module");
	TD_CLEANUP(td_path_deinit) struct td_path here = { .code.trace = query->trace };
	TD_CLEANUP(td_path_deinit) struct td_path there = { .code.trace = query->against };
	TD_TRY(check_modules(query, names));
	TD_TRY(td_diff_pair(query, &here.thread, &there.thread));
	TD_TRY(td_diff_code_load(&here.code, query->against, names));
	TD_TRY(td_diff_code_load(&there.code, query->trace, names));
	TD_TRY(td_outlines_match(&here.code, &there.code));
	TD_TRY(start(&here, args, "start"));
	TD_TRY(start(&there, args, "againstStart"));

	TD_CLEANUP(td_comparison_deinit)
	struct td_comparison comparison = { td_get_u64(args, "limit", DEFAULT_LIMIT) };
	TD_TRY(td_compare(&comparison, &here, &there));
	return write_reply(query, &comparison, &here, &there);
}
