#include "trace/questions/goroutines.h"

#include "trace/questions/stack.h"
#include "trace/replay/cursor.h"
#include "trace/replay/goroutines.h"
#include "trace/replay/places.h"

#define MAX_FRAMES 100

struct row {
	const struct td_query *query;
	const struct td_goroutines *goroutines;
	const struct td_goroutine *goroutine;
};

static const struct td_replay_thread *thread_of(const struct row *row,
						const struct td_stretch *stretch)
{
	return &row->goroutines->threads.items[stretch->thread];
}

static void write_ranges(const struct row *row, struct td_json *json)
{
	uint64_t start = td_get_u64(row->query->args, "rangeStart", 0), passed = 0;
	uint64_t end = start + td_get_u64(row->query->args, "rangeLimit", TD_DEFAULT_LAYER_RANGES);
	td_json_begin_array(json, "ranges");
	td_goroutine_each_stretch (stretch, row->goroutines, row->goroutine) {
		if (passed == end)
			break;
		if (passed++ < start)
			continue;
		td_json_begin_object(json, NULL);
		td_json_u64(json, "tid", thread_of(row, stretch)->tid);
		td_json_u64(json, "start", stretch->start);
		td_json_u64(json, "count", stretch->count);
		td_json_null(json, "cpu");
		td_json_u64(json, "task", thread_of(row, stretch)->tid);
		td_json_bool(json, "certain", stretch->is_certain);
		td_json_end_object(json);
	}
	td_json_end_array(json);
	td_json_u64(json, "rangeCount", row->goroutine->stretch_count);
	td_json_u64_if(json, "nextRangeStart", end < row->goroutine->stretch_count, end);
}

static struct td_error *write_origin(const struct row *row, struct td_json *json)
{
	const struct td_goroutine *goroutine = row->goroutine;
	td_json_u64_if(json, "creator", goroutine->creator != TD_NONE, goroutine->creator + 1ULL);
	if (!goroutine->creation_site) {
		td_json_null(json, "createdBy");
		return NULL;
	}
	struct td_trace *trace = row->query->trace;
	const struct td_block *call = td_trace_block(trace, goroutine->creation_site);
	const struct td_region *region = td_trace_region(trace, call);
	struct td_place place;
	TD_TRY(td_place_find(trace, region->module, td_block_last_address(call) - region->bias,
			     &place));
	struct td_inlining inlining = { 0 };
	if (place.inlining)
		TD_TRY(td_place_inlining(trace, place.inlining, &inlining));
	td_json_begin_object(json, "createdBy");
	td_json_string(json, "function", inlining.function ?: place.function);
	td_json_string(json, "file", place.file);
	td_json_u64_if(json, "line", place.line, place.line);
	td_json_end_object(json);
	return NULL;
}

static void write_missing(const struct td_goroutine *goroutine, const struct td_backtrace *stack,
			  struct td_json *json)
{
	td_json_begin_object(json, "missing");
	if (!goroutine->function)
		td_json_string(json, "name", "the trace does not show it beginning");
	if (!goroutine->creation_site)
		td_json_string(json, "createdBy", "the trace does not tell its go statement");
	if (stack->depth > stack->frames.count)
		td_json_string(json, "frames", "only the innermost are given; /stack has all");
	else if (stack->depth && !stack->is_complete)
		td_json_string(json, "frames", "the trace does not tell its outermost callers");
	td_json_end_object(json);
}

static struct td_error *write_row(const struct row *row, struct td_json *json)
{
	const struct td_goroutine *goroutine = row->goroutine;
	const struct td_stretch *last = &row->goroutines->stretches.items[goroutine->last];
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { .limit = MAX_FRAMES };
	if (goroutine->state != TD_GOROUTINE_DEAD)
		TD_TRY(td_backtrace_at(thread_of(row, last), last->start + last->count - 1,
				       &stack));
	td_json_begin_object(json, NULL);
	td_json_u64(json, "id", (uint64_t)(goroutine - row->goroutines->all.items) + 1);
	td_json_string(json, "name", goroutine->function);
	td_json_string(json, "state", td_goroutine_state_name(goroutine->state));
	td_json_bool(json, "certain", goroutine->is_certain);
	td_json_u64(json, "pid", goroutine->pid);
	td_json_begin_object(json, "on");
	td_json_string(json, "layer", "tasks");
	td_json_u64(json, "id", thread_of(row, last)->tid);
	td_json_end_object(json);
	TD_TRY(write_origin(row, json));
	td_json_u64(json, "instructions", goroutine->instructions);
	write_ranges(row, json);
	td_backtrace_write(&stack, json, "frames");
	write_missing(goroutine, &stack, json);
	td_json_end_object(json);
	return NULL;
}

struct td_error *td_write_goroutines(const struct td_query *query, struct td_layer_page *page,
				     struct td_json *json)
{
	const struct td_goroutines *goroutines = NULL;
	TD_TRY(td_goroutines_get(query->trace, &goroutines));
	page->is_cut = goroutines->is_cut;
	bool wants_dead = td_get_bool(query->args, "dead", false);
	for (uint64_t id = page->first_id ?: 1; id <= goroutines->all.count && id <= page->last_id;
	     id++) {
		const struct td_goroutine *goroutine = &goroutines->all.items[id - 1];
		if (page->pid != UINT64_MAX && goroutine->pid != page->pid)
			continue;
		if (goroutine->state == TD_GOROUTINE_DEAD && !wants_dead) {
			page->ended++;
			continue;
		}
		if (page->rows == page->limit) {
			page->next_id = id;
			break;
		}
		TD_TRY(write_row(&(struct row){ query, goroutines, goroutine }, json));
		page->rows++;
	}
	return NULL;
}
