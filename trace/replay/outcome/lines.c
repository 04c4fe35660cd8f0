#include "trace/replay/outcome/lines.h"

#include "base/text.h"
#include "trace/replay/cursor.h"
#include "trace/replay/own.h"

// A call begins no further piece after this many instructions.
#define MAX_INSTRUCTIONS 5000000

struct search {
	struct td_trace *trace;
	struct td_last_lines *lines; // its visits have the latest first
	uint64_t end;		     // the instructions from here on are done
	bool is_full;
	TD_VEC(struct td_place) places; // of instructions; without a line for those not wanted
	struct td_map places_by_block;
};

static void search_deinit(struct search *search)
{
	td_vec_free(&search->places);
	td_map_free(&search->places_by_block);
}

static bool wants_module(const struct search *search, uint32_t module)
{
	const char *path = search->trace->bundle.modules.items[module].system_path;
	if (search->lines->module)
		return td_text_equal(search->lines->module, td_base_name(path)) ||
		       td_text_equal(search->lines->module, path);
	return search->lines->wants_system || td_is_own_module(search->trace, module);
}

static struct td_error *check_module(const struct search *search)
{
	for (uint32_t i = 0; i < search->trace->bundle.modules.count; i++)
		if (wants_module(search, i))
			return NULL;
	return td_error_new(TD_NOT_FOUND, "the trace has no module \"%.200s\"; /modules lists them",
			    search->lines->module);
}

static struct td_error *add_places(struct search *search, const struct td_block *block)
{
	const struct td_region *region = td_trace_region(search->trace, block);
	bool is_wanted = wants_module(search, region->module);
	uint64_t address = block->address - region->bias;
	for (unsigned i = 0; i < block->count; address += block->lengths[i++]) {
		struct td_place place = { 0 };
		if (is_wanted)
			TD_TRY(td_place_find(search->trace, region->module, address, &place));
		if (!place.file ||
		    (!search->lines->wants_system && !td_is_own_file(search->trace, place.file)))
			place.line = 0;
		TD_TRY(td_vec_push(&search->places, place));
	}
	return NULL;
}

// A file's path is interned.
static bool continues_visit(const struct search *search, const struct td_place *place)
{
	const struct td_line_visit *visit =
		search->lines->visits.count ? td_vec_last(&search->lines->visits) : NULL;
	return visit && visit->place.line == place->line && visit->place.file == place->file;
}

static struct td_error *take_block(struct search *search, const struct td_cursor_item *item)
{
	uint32_t first = td_map_get(&search->places_by_block, item->block);
	if (first == TD_NONE) {
		first = (uint32_t)search->places.count;
		TD_TRY(add_places(search, td_trace_block(search->trace, item->block)));
		TD_TRY(td_map_put(&search->places_by_block, item->block, first));
	}
	for (; search->end > item->index; search->end--) {
		uint64_t index = search->end - 1;
		const struct td_place *place = &search->places.items[first + (index - item->index)];
		if (!place->line || continues_visit(search, place))
			continue;
		search->is_full = search->lines->visits.count == search->lines->count;
		if (search->is_full)
			break;
		TD_TRY(td_vec_push(&search->lines->visits,
				   (struct td_line_visit){ .index = index, .place = *place }));
	}
	return NULL;
}

static struct td_error *walk_back(struct search *search, const struct td_replay_thread *thread)
{
	uint64_t first_end = search->end;
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	TD_TRY(td_cursor_seek_past(&cursor, search->end - 1));
	while (search->end && !search->is_full &&
	       (search->end > cursor.piece.start || first_end - search->end < MAX_INSTRUCTIONS)) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_previous(&cursor, &item));
		if (td_cursor_item_is_end(&item))
			return td_error_new(TD_INTERNAL, "the index lacks a part of the thread");
		if (!item.mark)
			TD_TRY(take_block(search, &item));
	}
	return NULL;
}

static void reverse_visits(struct td_last_lines *lines)
{
	struct td_line_visit *visits = lines->visits.items;
	for (size_t i = 0, j = lines->visits.count; i + 1 < j; i++, j--) {
		struct td_line_visit later = visits[i];
		visits[i] = visits[j - 1];
		visits[j - 1] = later;
	}
}

struct td_error *td_last_lines_at(const struct td_replay_thread *thread, uint64_t index,
				  struct td_last_lines *lines)
{
	TD_CLEANUP(search_deinit)
	struct search search = {
		.trace = thread->trace,
		.lines = lines,
		.end = index < thread->instructions ? index + 1 : thread->instructions,
	};
	if (lines->module)
		TD_TRY(check_module(&search));
	if (search.end)
		TD_TRY(walk_back(&search, thread));
	lines->next = search.end ? search.end - 1 : TD_OUTSIDE;
	reverse_visits(lines);
	td_vec_each (visit, &lines->visits) {
		struct td_inlining inlining = { 0 };
		if (visit->place.inlining)
			TD_TRY(td_place_inlining(thread->trace, visit->place.inlining, &inlining));
		visit->function = inlining.function ?: visit->place.function;
	}
	return NULL;
}

void td_last_lines_deinit(struct td_last_lines *lines)
{
	td_vec_free(&lines->visits);
}
