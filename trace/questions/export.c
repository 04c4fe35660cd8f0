// Calls and gaps as a stream of Chrome's JSON trace events, which the Perfetto UI opens.
//
// A call is a "B" and an "E" event, not one "X": their order keeps the nesting when times are
// equal.
#include <inttypes.h>

#include "base/json.h"
#include "trace/pt/describe.h"
#include "trace/questions/arguments.h"
#include "trace/replay/gaps.h"
#include "trace/replay/stack/spans.h"
#include "trace/replay/stopwatch.h"
#include "trace/replay/time.h"

struct timeline {
	const struct td_query *query;
	struct td_json json;
	bool has_time;
	uint64_t origin; // in ns: viewers hold times as doubles
};

// One thread of a timeline.
struct lane {
	struct timeline *timeline;
	struct td_call_spans spans;
	struct td_call_filter range;
	struct td_stopwatch watch;
	TD_VEC(uint64_t) ends; // of the calls that are open
	struct td_writer text;
};

static void lane_deinit(struct lane *lane)
{
	td_call_spans_deinit(&lane->spans);
	td_stopwatch_deinit(&lane->watch);
	td_vec_free(&lane->ends);
	td_writer_deinit(&lane->text);
}

static struct td_json *begin_event(struct lane *lane, const char *phase)
{
	struct td_json *json = &lane->timeline->json;
	td_json_begin_object(json, NULL);
	td_json_string(json, "ph", phase);
	td_json_u64(json, "pid", lane->spans.thread.pid);
	td_json_u64(json, "tid", lane->spans.thread.tid);
	return json;
}

// Without time, an instruction counts as a nanosecond.
static struct td_error *write_time(struct lane *lane, uint64_t index)
{
	struct timeline *timeline = lane->timeline;
	uint64_t ns = index;
	if (timeline->has_time) {
		TD_TRY(td_stopwatch_read(&lane->watch, index, &ns));
		ns -= TD_MIN(ns, timeline->origin);
	}
	td_json_u64(&timeline->json, "ts", ns / 1000);
	const char fraction[] = { '.', (char)('0' + ns / 100 % 10), (char)('0' + ns / 10 % 10),
				  (char)('0' + ns % 10) };
	td_write(timeline->json.out, fraction, sizeof(fraction));
	return NULL;
}

static struct td_error *write_text(struct lane *lane, const char *key)
{
	TD_TRY(td_writer_finish(&lane->text));
	td_json_string(&lane->timeline->json, key, lane->text.data);
	lane->text.size = 0;
	return NULL;
}

static struct td_error *write_name(struct lane *lane)
{
	TD_AUTO_FREE char *name = NULL;
	TD_TRY(td_thread_name(&lane->spans.thread, &name));
	if (!name)
		return NULL;
	struct td_json *json = begin_event(lane, "M");
	td_json_string(json, "name", "thread_name");
	td_json_begin_object(json, "args");
	td_json_string(json, "name", name);
	td_json_end_object(json);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *close_calls(struct lane *lane, uint64_t index)
{
	for (; lane->ends.count && *td_vec_last(&lane->ends) <= index; lane->ends.count--) {
		struct td_json *json = begin_event(lane, "E");
		TD_TRY(write_time(lane, *td_vec_last(&lane->ends)));
		td_json_end_object(json);
	}
	return NULL;
}

static struct td_error *open_call(struct lane *lane, const struct td_closed_frame *call)
{
	struct td_span_name name;
	TD_TRY(td_call_spans_name(&lane->spans, call, &name));
	struct td_json *json = begin_event(lane, "B");
	TD_TRY(write_time(lane, TD_MAX(call->frame.start, lane->range.start)));
	if (name.function)
		td_write_text(&lane->text, name.function);
	else
		td_writef(&lane->text, "%s+0x%" PRIx64, name.module, name.entry);
	TD_TRY(write_text(lane, "name"));
	td_json_string(json, "cat", name.module);
	td_json_begin_object(json, "args");
	td_json_u64(json, "start", call->frame.start);
	td_json_u64(json, "instructions", call->end - call->frame.start);
	td_json_end_object(json);
	td_json_end_object(json);
	return td_vec_push(&lane->ends, TD_MIN(call->end, lane->range.end));
}

static struct td_error *write_calls(struct lane *lane)
{
	while (td_call_spans_remain(&lane->spans) && !lane->timeline->json.out->error) {
		TD_TRY(td_call_spans_next(&lane->spans));
		td_vec_each (call, &lane->spans.calls) {
			TD_TRY(close_calls(lane, call->frame.start));
			TD_TRY(open_call(lane, call));
		}
	}
	return close_calls(lane, lane->range.end);
}

static struct td_error *write_gap(void *context, uint64_t index, const struct td_mark *mark)
{
	struct lane *lane = context;
	struct td_json *json = begin_event(lane, "i");
	TD_TRY(write_time(lane, index));
	td_writef(&lane->text, "gap: %s", td_cause_name(mark->cause));
	TD_TRY(write_text(lane, "name"));
	td_json_string(json, "cat", "gap");
	td_json_string(json, "s", "t");
	td_json_begin_object(json, "args");
	td_json_u64(json, "before", index);
	td_mark_describe(mark, &lane->spans.thread.trace->bundle, &lane->text);
	TD_TRY(write_text(lane, "detail"));
	td_json_end_object(json);
	td_json_end_object(json);
	return json->out->error ? td_writer_finish(json->out) : NULL;
}

static struct td_error *write_thread(struct timeline *timeline,
				     const struct td_replay_thread *thread)
{
	TD_CLEANUP(lane_deinit) struct lane lane = { .timeline = timeline, .spans = { *thread } };
	td_read_call_range(&lane.spans, timeline->query->args);
	lane.range = lane.spans.filter;
	TD_TRY(write_name(&lane));
	if (!td_call_spans_remain(&lane.spans))
		return NULL;
	enum td_timing timing =
		lane.range.min_instructions < TD_LONG_CALL ? TD_TIMING_SMOOTH : TD_TIMING_ESTIMATED;
	lane.watch = td_stopwatch_make(thread, timing);
	TD_TRY(write_calls(&lane));
	td_stopwatch_deinit(&lane.watch);
	lane.watch = td_stopwatch_make(thread, timing);
	return td_gaps_visit(thread, lane.range.start, lane.range.end, write_gap, &lane);
}

static struct td_error *write_all_threads(struct timeline *timeline)
{
	TD_AUTO_VEC struct td_replay_threads threads = { 0 };
	TD_TRY(td_trace_threads(timeline->query->trace, &threads));
	td_vec_each (thread, &threads)
		TD_TRY(write_thread(timeline, thread));
	return NULL;
}

static struct td_error *answer_export(const struct td_query *query)
{
	const char *tid = td_get_string(query->args, "tid");
	// An index means something only within one thread.
	bool is_one = tid || json_object_object_get_ex(query->args, "start", NULL) ||
		      json_object_object_get_ex(query->args, "count", NULL);
	struct td_replay_thread thread = { 0 };
	if (is_one)
		TD_TRY(td_read_thread(query->trace, tid, &thread));
	struct timeline timeline = { .query = query, .json = { query->out } };
	timeline.has_time = td_time_origin(query->trace, is_one ? &thread : NULL, &timeline.origin);

	struct td_json *json = &timeline.json;
	td_json_begin_object(json, NULL);
	td_json_begin_array(json, "traceEvents");
	TD_TRY(is_one ? write_thread(&timeline, &thread) : write_all_threads(&timeline));
	td_json_end_array(json);
	td_json_string(json, "displayTimeUnit", "ns");
	td_json_begin_object(json, "otherData");
	td_json_string(json, "axis", timeline.has_time ? "time" : "instructions");
	td_json_wide(json, "originNs", timeline.origin);
	const char *caveat = td_omissions_caveat(query->trace->omissions);
	if (caveat)
		td_json_string(json, "caveat", caveat);
	td_json_end_object(json);
	td_json_end_object(json);
	return NULL;
}

static const char *const formats[] = { "perfetto", NULL };

static const struct td_parameter parameters[] = {
	TD_CALL_RANGE_PARAMETERS,
	{ "format", TD_ENUM, .choices = formats },
	{ "tid", TD_STRING },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_export_question = {
	.path = "/v1/traces/{id}/export",
	.parameters = parameters,
	.formats = formats,
	.on_pt = answer_export,
};
