// The last source lines that ran up to an instruction.
#include "base/json.h"
#include "trace/bundle/system_path.h"
#include "trace/questions/query.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"

#define DEFAULT_COUNT 20
// A request begins no further piece after this many instructions.
#define MAX_INSTRUCTIONS 5000000

struct visit {
	uint64_t index; // of its last instruction
	struct td_place place;
};

struct search {
	struct td_replay_thread thread;
	const char *module; // or NULL
	bool wants_system;
	uint64_t count;
	uint64_t end; // the instructions from here on are done
	bool is_full;
	TD_VEC(struct visit) visits; // the latest first
	TD_VEC(struct td_cursor_item) steps;
	TD_VEC(struct td_place) places; // of instructions; without a line for those not wanted
	struct td_map places_by_block;
};

static void search_deinit(struct search *search)
{
	td_vec_free(&search->visits);
	td_vec_free(&search->steps);
	td_vec_free(&search->places);
	td_map_free(&search->places_by_block);
}

static bool wants_module(const struct search *search, uint32_t module)
{
	const char *path = search->thread.trace->bundle.modules.items[module].system_path;
	if (search->module)
		return td_text_equal(search->module, td_base_name(path)) ||
		       td_text_equal(search->module, path);
	return search->wants_system || !td_is_system_path(path);
}

static struct td_error *check_module(const struct search *search)
{
	for (uint32_t i = 0; i < search->thread.trace->bundle.modules.count; i++)
		if (wants_module(search, i))
			return NULL;
	return td_error_new(TD_NOT_FOUND, "the trace has no module \"%.200s\"; /modules lists them",
			    search->module);
}

static struct td_error *add_places(struct search *search, const struct td_block *block)
{
	const struct td_region *region = td_trace_region(search->thread.trace, block);
	bool is_wanted = wants_module(search, region->module);
	uint64_t address = block->address - region->bias;
	for (unsigned i = 0; i < block->count; address += block->lengths[i++]) {
		struct td_place place = { 0 };
		if (is_wanted)
			TD_TRY(td_place_find(search->thread.trace, region->module, address,
					     &place));
		if (!place.file || (!search->wants_system && td_is_system_path(place.file)))
			place.line = 0;
		TD_TRY(td_vec_push(&search->places, place));
	}
	return NULL;
}

// A file's path is interned.
static bool continues_visit(const struct search *search, const struct td_place *place)
{
	const struct visit *visit = search->visits.count ? td_vec_last(&search->visits) : NULL;
	return visit && visit->place.line == place->line && visit->place.file == place->file;
}

static struct td_error *take_block(struct search *search, const struct td_cursor_item *step)
{
	uint32_t first = td_map_get(&search->places_by_block, step->block);
	if (first == TD_NONE) {
		first = (uint32_t)search->places.count;
		TD_TRY(add_places(search, td_trace_block(search->thread.trace, step->block)));
		TD_TRY(td_map_put(&search->places_by_block, step->block, first));
	}
	for (; search->end > step->index; search->end--) {
		uint64_t index = search->end - 1;
		const struct td_place *place = &search->places.items[first + (index - step->index)];
		if (!place->line || continues_visit(search, place))
			continue;
		search->is_full = search->visits.count == search->count;
		if (search->is_full)
			break;
		TD_TRY(td_vec_push(&search->visits, (struct visit){ index, *place }));
	}
	return NULL;
}

// Goes backwards through the piece that holds the last instruction not yet done.
static struct td_error *take_piece(struct search *search)
{
	struct td_piece piece;
	if (!td_piece_at(&search->thread, search->end - 1, &piece))
		return td_error_new(TD_INTERNAL, "the index lacks a part of the thread");
	TD_AUTO_CURSOR struct td_cursor cursor = { &search->thread };
	TD_TRY(td_cursor_enter(&cursor, &piece));
	search->steps.count = 0;
	while (cursor.index < search->end) {
		struct td_cursor_item step;
		TD_TRY(td_cursor_next(&cursor, &step));
		if (td_cursor_item_is_end(&step))
			return td_error_new(TD_INTERNAL,
					    "the thread is shorter than its index says");
		if (!step.mark)
			TD_TRY(td_vec_push(&search->steps, step));
	}
	for (size_t i = search->steps.count; i-- && !search->is_full;)
		TD_TRY(take_block(search, &search->steps.items[i]));
	return NULL;
}

static struct td_error *write_visit(struct td_trace *trace, const struct visit *visit,
				    struct td_json *json)
{
	struct td_inlining inlining = { 0 };
	if (visit->place.inlining)
		TD_TRY(td_place_inlining(trace, visit->place.inlining, &inlining));
	td_json_begin_object(json, NULL);
	td_json_u64(json, "index", visit->index);
	td_json_string(json, "module", visit->place.module);
	td_json_string(json, "function", inlining.function ?: visit->place.function);
	td_json_string(json, "file", visit->place.file);
	td_json_u64(json, "line", visit->place.line);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_lines(const struct td_query *query)
{
	TD_CLEANUP(search_deinit)
	struct search search = {
		.module = td_get_string(query->args, "module"),
		.count = td_get_u64(query->args, "count", DEFAULT_COUNT),
	};
	search.wants_system = td_get_bool(query->args, "system",
					  search.module || query->trace->bundle.mode == TD_KERNEL);
	TD_TRY(td_trace_thread(query->trace, td_get_string(query->args, "tid"), &search.thread));
	if (search.module)
		TD_TRY(check_module(&search));
	uint64_t at = td_thread_index(&search.thread, td_get_i64(query->args, "at", -1));
	search.end = TD_MIN(at + 1, search.thread.instructions);
	while (search.end && !search.is_full && at + 1 - search.end < MAX_INSTRUCTIONS)
		TD_TRY(take_piece(&search));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "lines");
	for (size_t i = search.visits.count; i--;)
		TD_TRY(write_visit(query->trace, &search.visits.items[i], &json));
	td_json_end_array(&json);
	td_json_u64_if(&json, "next", search.end, search.end - 1);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "at", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "count", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	{ "module", TD_STRING },
	{ "system", TD_BOOLEAN },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_lines_question = {
	.path = "/v1/traces/{id}/threads/{tid}/lines",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_lines,
	.admits_uploaders = true,
};
