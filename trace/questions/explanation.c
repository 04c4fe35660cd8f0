// What failed, and which lines most likely caused it.
#include "trace/questions/explanation.h"

#include "base/text.h"
#include "trace/compare/suspects/suspects.h"
#include "trace/kernel/query/kernel.h"
#include "trace/questions/memory/values.h"
#include "trace/replay/source_text.h"

#define CONTEXT_LINES 3U
#define MAX_FORMER_LINES 20U
#define MAX_LINE_BYTES 400U

// All zeroes is an empty one.
struct explanation {
	const char *outcome;
	struct td_tests tests;
	struct td_failures failures;
	struct td_debug_info debug_info;
	struct td_failure_values values[TD_MAX_FAILURES];
	struct td_suspects suspects;
	struct td_warnings notes;
};

static void explanation_deinit(struct explanation *explanation)
{
	td_tests_deinit(&explanation->tests);
	td_failures_deinit(&explanation->failures);
	for (size_t i = 0; i < TD_MAX_FAILURES; i++)
		td_failure_values_deinit(&explanation->values[i]);
	td_debug_info_deinit(&explanation->debug_info);
	td_suspects_deinit(&explanation->suspects);
	td_warnings_deinit(&explanation->notes);
}

static struct td_error *write_line(struct td_json *json, struct td_bytes line)
{
	TD_AUTO_FREE char *start = NULL, *text = NULL;
	TD_TRY_ALLOC(start, strndup(line.size ? (const char *)line.data : "",
				    TD_MIN(line.size, 2 * (size_t)MAX_LINE_BYTES)));
	TD_TRY_ALLOC(text, td_shortened(start, MAX_LINE_BYTES));
	td_json_string(json, NULL, text);
	return NULL;
}

static struct td_error *write_source(struct td_json *json, struct td_trace *trace, const char *file,
				     uint32_t line)
{
	static const char *const staleness_names[] = {
		[TD_SOURCE_FRESH] = NULL,
		[TD_SOURCE_NEWER] = "newer",
		[TD_SOURCE_DIFFERS] = "differs",
	};
	const struct td_source_text *text = NULL;
	TD_TRY(td_source_text_get(trace, file, &text));
	if (!text || !line || line > text->lines.count) {
		td_json_null(json, "source");
		return NULL;
	}
	uint32_t first = line - TD_MIN(line - 1, CONTEXT_LINES);
	td_json_begin_object(json, "source");
	td_json_u64(json, "firstLine", first);
	td_json_begin_array(json, "lines");
	for (uint32_t at = first; at <= TD_MIN(line + CONTEXT_LINES, text->lines.count); at++)
		TD_TRY(write_line(json, td_source_text_line(text, at)));
	td_json_end_array(json);
	td_json_string(json, "stale", staleness_names[text->staleness]);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_place(struct td_json *json, struct td_trace *trace,
				    const struct td_backtrace_frame *place)
{
	td_json_string(json, "function", place->function);
	td_json_string(json, "module", place->module);
	td_json_string(json, "file", place->file);
	td_json_u64_if(json, "line", place->line, place->line);
	return write_source(json, trace, place->file, place->line);
}

// All zeroes is one that is not known.
static struct td_error *write_moment(struct td_json *json, struct td_trace *trace,
				     const struct td_moment *moment,
				     const struct td_failure_values *values)
{
	const struct td_backtrace_frame *frame = td_moment_frame(moment);
	td_json_u64_if(json, "tid", moment->thread.trace, moment->thread.tid);
	td_json_u64_if(json, "index", frame, moment->index);
	TD_TRY(write_place(json, trace, frame ?: &(struct td_backtrace_frame){ 0 }));
	td_json_valued_stack(json, &moment->stack, values);
	td_json_u64_if(json, "frame", frame, moment->frame);
	td_json_bool(json, "stackComplete",
		     moment->stack.is_complete &&
			     moment->stack.depth == moment->stack.frames.count);
	return NULL;
}

static struct td_error *write_failure(struct td_json *json, struct td_trace *trace,
				      const struct td_tests *tests,
				      const struct td_failure *failure,
				      const struct td_failure_values *values)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "test",
		       failure->test == TD_NONE ? NULL : tests->list.items[failure->test].name);
	td_json_string(json, "kind", td_failure_kind_name(failure->kind));
	td_json_string(json, "message", failure->message);
	td_json_bool(json, "inferred", failure->is_inferred);
	TD_TRY(write_moment(json, trace, &failure->at, values));
	td_json_begin_array(json, "related");
	td_vec_each (related, &failure->related) {
		td_json_begin_object(json, NULL);
		td_json_string(json, "role", td_related_role_name(related->role));
		TD_TRY(write_moment(json, trace, &related->at, &(struct td_failure_values){ 0 }));
		td_json_end_object(json);
	}
	td_json_end_array(json);
	td_json_end_object(json);
	return NULL;
}

static void write_remark(struct td_json *json, const char *code, const char *detail)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "code", code);
	td_json_string(json, "detail", detail);
	td_json_end_object(json);
}

static struct json_object *baseline_at(const struct td_query *query, size_t place)
{
	struct json_object *all = td_get_member(query->args, TD_ARG_BASELINES, json_type_array);
	return place < td_get_length(all) ? json_object_array_get_idx(all, place) : NULL;
}

static struct td_error *write_edit(struct td_json *json, const struct td_suspect *suspect,
				   bool may_quote)
{
	if (!suspect->changed_count && !suspect->former.count) {
		td_json_null(json, "edit");
		return NULL;
	}
	td_json_begin_object(json, "edit");
	td_json_u64(json, "line", suspect->changed_line);
	td_json_u64(json, "count", suspect->changed_count);
	if (may_quote) {
		td_json_begin_array(json, "former");
		for (size_t i = 0; i < TD_MIN(suspect->former.count, MAX_FORMER_LINES); i++)
			TD_TRY(write_line(json, suspect->former.items[i]));
		td_json_end_array(json);
	} else {
		td_json_null(json, "former");
	}
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_suspect(struct td_json *json, const struct td_query *query,
				      const struct td_suspect *suspect)
{
	td_json_begin_object(json, NULL);
	td_json_u64(json, "tid", suspect->tid);
	td_json_u64(json, "index", suspect->index);
	TD_TRY(write_place(json, query->trace,
			   &(struct td_backtrace_frame){ suspect->function, suspect->module,
							 suspect->file, .line = suspect->line }));
	if (suspect->offset)
		td_json_address(json, "moduleAddress", suspect->offset);
	else
		td_json_null(json, "moduleAddress");
	td_json_double(json, "share", suspect->share);
	td_json_begin_array(json, "reasons");
	td_vec_each (reason, &suspect->reasons)
		write_remark(json, reason->code, reason->detail);
	td_json_end_array(json);
	TD_TRY(write_edit(json, suspect, td_get_string(baseline_at(query, 0), "id")));
	td_json_end_object(json);
	return NULL;
}

static void write_tests(struct td_json *json, const struct td_tests *tests)
{
	size_t failed = 0;
	td_vec_each (test, &tests->list)
		failed += test->has_failed;
	td_json_begin_object(json, "tests");
	td_json_string(json, "framework", tests->framework);
	td_json_u64(json, "total", tests->list.count);
	td_json_u64(json, "failed", failed);
	td_json_end_object(json);
}

static void write_baselines(struct td_json *json, const struct td_query *query)
{
	td_json_begin_array(json, "baselines");
	for (size_t i = 0; i < query->against_count; i++)
		if (td_get_string(baseline_at(query, i), "id"))
			td_json_string(json, NULL, td_get_string(baseline_at(query, i), "id"));
	td_json_end_array(json);
	td_json_begin_array(json, "baselineRuns");
	for (size_t i = 0; i < query->against_count; i++)
		td_json_raw(json, NULL,
			    json_object_to_json_string_ext(baseline_at(query, i),
							   JSON_C_TO_STRING_NOSLASHESCAPE));
	td_json_end_array(json);
}

static struct td_error *write_explanation(const struct td_query *query,
					  const struct explanation *explanation)
{
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "outcome", explanation->outcome);
	write_tests(&json, &explanation->tests);
	td_json_u64(&json, "failureCount", explanation->failures.total);
	td_json_begin_array(&json, "failures");
	td_vec_each (failure, &explanation->failures.list)
		TD_TRY(write_failure(
			&json, query->trace, &explanation->tests, failure,
			&explanation->values[failure - explanation->failures.list.items]));
	td_json_end_array(&json);
	td_json_begin_array(&json, "suspects");
	td_vec_each (suspect, &explanation->suspects.list)
		TD_TRY(write_suspect(&json, query, suspect));
	td_json_end_array(&json);
	write_baselines(&json, query);
	td_json_begin_array(&json, "notes");
	td_vec_each (note, &explanation->notes.list)
		write_remark(&json, note->code, note->detail);
	td_vec_each (note, &explanation->suspects.notes.list)
		write_remark(&json, note->code, note->detail);
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *note_gaps(const struct td_query *query, struct td_warnings *notes)
{
	if (td_get_u64(query->args, TD_ARG_UNREADABLE, 0))
		TD_TRY(td_warn(
			notes, "unreadable-baseline",
			"A baseline was left out after an error, which is in the server's log."));
	else if (!query->against_count)
		TD_TRY(td_warn(
			notes, "no-baseline",
			"There is no passing run of this command to compare with, so the suspects "
			"rest on this run alone. Keep some of the main branch's: see --keep-passing."));
	if (query->trace->omissions & TD_OMITS_START)
		return td_warn(notes, "lost-start",
			       "The trace has lost its start, and the cause may lie there.");
	if (query->trace->omissions & (TD_OMITS_STRETCHES | TD_OMITS_THREADS))
		return td_warn(notes, "gaps",
			       "The trace lacks parts of the run, and the cause may lie there.");
	return NULL;
}

static struct td_error *read_values(const struct td_query *query, struct explanation *it)
{
	if (!query->trace->bundle.recording.has_memory)
		return NULL;
	if (!td_get_bool(query->args, TD_ARG_VALUES, false))
		return td_warn(
			&it->notes, "values-withheld",
			"The trace has the values at the failure. Reading them takes a token with the scope 'memory'.");
	it->debug_info.trace = query->trace;
	for (size_t i = 0; i < it->failures.list.count; i++)
		TD_TRY(td_failure_values_read(&it->debug_info, &it->failures,
					      &it->failures.list.items[i], &it->values[i]));
	return NULL;
}

static struct td_error *explain_run(const struct td_query *query)
{
	struct td_trace *trace = query->trace;
	TD_CLEANUP(explanation_deinit) struct explanation it = { 0 };
	TD_TRY(td_tests_find(trace, &it.tests));
	TD_TRY(td_failures_find(trace, &it.tests, query->against, query->against_count,
				&it.failures));
	enum td_outcome outcome =
		td_recording_outcome(&trace->bundle.recording, &trace->bundle.warnings);
	it.outcome = td_outcome_name(it.failures.list.count ? TD_OUTCOME_FAILED : outcome);
	if (it.failures.list.count) {
		TD_TRY(note_gaps(query, &it.notes));
		TD_TRY(read_values(query, &it));
		TD_TRY(td_suspects_rank(trace, &it.tests, &it.failures, query->against,
					query->against_count, &it.suspects));
	} else if (outcome != TD_OUTCOME_PASSED) {
		TD_TRY(td_warn(
			&it.notes, "no-failure-found",
			"No failure was found, but the trace does not say that the run passed."));
	}
	return write_explanation(query, &it);
}

static struct td_error *explain_kernel(const struct td_query *query)
{
	TD_CLEANUP(explanation_deinit) struct explanation it = { .outcome = "unknown" };
	if (query->kernel->panic) {
		it.outcome = "failed";
		it.failures.total = 1;
		TD_TRY(td_vec_push(&it.failures.list,
				   (struct td_failure){ TD_FAILURE_PANIC, TD_NONE }));
		TD_TRY_ALLOC(it.failures.list.items->message, strdup(query->kernel->panic));
	}
	TD_TRY(td_warn(
		&it.notes, "no-instructions",
		"An ftrace recording or a kernel dump has no instructions to blame; 'tracedepot show' and /events tell what it holds."));
	return write_explanation(query, &it);
}

static const struct td_parameter parameters[] = {
	{ "against", TD_STRING, .repeated = true },
	{ "wait", TD_BOOLEAN },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_explanation_question = {
	.path = "/v1/traces/{id}/explanation",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = explain_run,
	.on_kernel = explain_kernel,
	.admits_uploaders = true,
};
