#include "base/map.h"
#include "base/search.h"
#include "trace/symbols/atlas/format.h"

static struct td_error *damaged(void)
{
	return td_error_new(TD_INTERNAL, "the atlas of a module is damaged");
}

struct td_error *td_atlas_init(struct td_atlas *atlas, struct td_bytes bytes)
{
	uint64_t sizes[TD_ATLAS_PARTS];
	if (bytes.size < sizeof(sizes))
		return damaged();
	memcpy(sizes, bytes.data, sizeof(sizes));
	struct td_atlas found;
	size_t at = sizeof(sizes);
	for (size_t part = 0; part < TD_ATLAS_PARTS; at += sizes[part++]) {
		if (sizes[part] % 8 || sizes[part] > bytes.size - at)
			return damaged();
		found.parts[part] = (struct td_bytes){ bytes.data + at, sizes[part] };
	}
	struct td_bytes strings = found.parts[TD_ATLAS_STRINGS];
	if (!strings.size || strings.data[strings.size - 1])
		return damaged();
	*atlas = found;
	return NULL;
}

static const void *items_of(const struct td_atlas *atlas, enum td_atlas_part part)
{
	return atlas->parts[part].data;
}

static const char *string_at(const struct td_atlas *atlas, uint32_t offset)
{
	const char *strings = items_of(atlas, TD_ATLAS_STRINGS);
	return offset && offset < atlas->parts[TD_ATLAS_STRINGS].size ? strings + offset : NULL;
}

struct td_error *td_atlas_functions(const struct td_atlas *atlas, struct td_functions **ret)
{
	const struct td_atlas_function *rows = items_of(atlas, TD_ATLAS_FUNCTIONS);
	TD_AUTO_VEC TD_VEC(struct td_function_start) starts = { 0 };
	TD_TRY(td_vec_resize(&starts, td_atlas_count(atlas, TD_ATLAS_FUNCTIONS, *rows)));
	for (size_t i = 0; i < starts.count; i++)
		starts.items[i] =
			(struct td_function_start){ rows[i].entry, string_at(atlas, rows[i].symbol),
						    rows[i].is_stub, rows[i].is_gap };
	const struct td_interval *ranges = items_of(atlas, TD_ATLAS_FUNCTION_RANGES);
	size_t count = td_atlas_count(atlas, TD_ATLAS_FUNCTION_RANGES, *ranges);
	uint64_t end = 0;
	for (const struct td_interval *range = ranges; range < ranges + count; end = range++->end)
		if (range->start != end || range->end <= end || range->value >= starts.count)
			return damaged();
	if (end != UINT64_MAX)
		return damaged();
	return td_functions_assemble(starts.items, starts.count, ranges, count, ret);
}

struct visit {
	const struct td_atlas *atlas;
	const struct td_address_range *wanted;
	size_t wanted_count;
	const struct td_line_visitor *visitor;
	TD_VEC(struct td_inline_frame) frames;
};

static void visit_deinit(struct visit *visit)
{
	td_vec_free(&visit->frames);
}

// The first wanted range that ends after `start`, if it begins before `end`; or NULL.
static const struct td_address_range *find_wanted(const struct visit *visit, uint64_t start,
						  uint64_t end)
{
	const struct td_address_range *wanted = visit->wanted;
	size_t first = td_count_leading(i, visit->wanted_count, wanted[i].end <= start);
	return start < end && first < visit->wanted_count && wanted[first].start < end ?
		       &wanted[first] :
		       NULL;
}

static struct td_error *list_frames(struct visit *visit, uint32_t number)
{
	const struct td_atlas *atlas = visit->atlas;
	const struct td_atlas_call *calls = items_of(atlas, TD_ATLAS_CALLS);
	visit->frames.count = 0;
	for (size_t limit = td_atlas_count(atlas, TD_ATLAS_CALLS, *calls); number != TD_NONE;
	     limit = number, number = calls[number].parent) {
		if (number >= limit)
			return damaged();
		struct td_inline_frame frame = { string_at(atlas, calls[number].function),
						 string_at(atlas, calls[number].file),
						 calls[number].line };
		TD_TRY(td_vec_push(&visit->frames, frame));
	}
	return NULL;
}

static struct td_error *visit_range(struct visit *visit, const struct td_atlas_range *row)
{
	uint64_t end = row->start + row->size;
	const struct td_address_range *wanted = find_wanted(visit, row->start, end);
	if (!wanted)
		return NULL;
	TD_TRY(list_frames(visit, row->call));
	struct td_line_range range = { .file = string_at(visit->atlas, row->file),
				       .line = row->line,
				       .inlines = visit->frames.items,
				       .inline_count = visit->frames.count };
	if (!range.file || !range.line)
		return damaged();
	for (; wanted; wanted = find_wanted(visit, range.end, end)) {
		range.start = TD_MAX(row->start, wanted->start);
		range.end = TD_MIN(end, wanted->end);
		TD_TRY(visit->visitor->range(visit->visitor->context, &range));
	}
	return NULL;
}

static struct td_error *visit_points(const struct visit *visit, enum td_atlas_part part,
				     uint32_t from, uint32_t to, td_point_visitor *take)
{
	const struct td_atlas_point *rows = items_of(visit->atlas, part);
	if (to > td_atlas_count(visit->atlas, part, *rows))
		return damaged();
	for (uint32_t i = from; take && i < to; i++) {
		struct td_source_point point = { rows[i].address,
						 string_at(visit->atlas, rows[i].file),
						 rows[i].line };
		if (!point.file && part == TD_ATLAS_LINES)
			return damaged();
		TD_TRY(take(visit->visitor->context, &point));
	}
	return NULL;
}

static struct td_error *visit_unit(struct visit *visit, struct td_atlas_unit from,
				   struct td_atlas_unit to)
{
	const struct td_atlas *atlas = visit->atlas;
	const struct td_address_range *spans = items_of(atlas, TD_ATLAS_SPANS);
	const struct td_atlas_range *ranges = items_of(atlas, TD_ATLAS_RANGES);
	if (to.spans > td_atlas_count(atlas, TD_ATLAS_SPANS, *spans) ||
	    to.ranges > td_atlas_count(atlas, TD_ATLAS_RANGES, *ranges))
		return damaged();
	bool is_wanted = false;
	for (uint32_t i = from.spans; i < to.spans && !is_wanted; i++)
		is_wanted = find_wanted(visit, spans[i].start, spans[i].end);
	if (!is_wanted)
		return NULL;
	TD_TRY(visit_points(visit, TD_ATLAS_DECLARATIONS, from.declarations, to.declarations,
			    visit->visitor->function));
	TD_TRY(visit_points(visit, TD_ATLAS_LINES, from.lines, to.lines, visit->visitor->line));
	for (uint32_t i = from.ranges; i < to.ranges; i++)
		TD_TRY(visit_range(visit, &ranges[i]));
	return NULL;
}

struct td_error *td_atlas_visit_lines(const struct td_atlas *atlas,
				      const struct td_address_range *wanted, size_t count,
				      const struct td_line_visitor *visitor)
{
	TD_CLEANUP(visit_deinit) struct visit visit = { atlas, wanted, count, visitor };
	const struct td_atlas_unit *units = items_of(atlas, TD_ATLAS_UNITS);
	for (size_t i = 0; i < td_atlas_count(atlas, TD_ATLAS_UNITS, *units); i++)
		TD_TRY(visit_unit(&visit, i ? units[i - 1] : (struct td_atlas_unit){ 0 },
				  units[i]));
	return NULL;
}
