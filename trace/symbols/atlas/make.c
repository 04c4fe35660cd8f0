// Writes down what the readers of symbols and DWARF give when all code is wanted.
#include "trace/symbols/atlas/format.h"
#include "trace/symbols/supplements.h"

struct maker {
	struct td_writer parts[TD_ATLAS_PARTS];
	struct td_map string_by_hash, call_by_hash;
};

static void maker_deinit(struct maker *maker)
{
	for (size_t part = 0; part < TD_ATLAS_PARTS; part++)
		td_writer_deinit(&maker->parts[part]);
	td_map_free(&maker->string_by_hash);
	td_map_free(&maker->call_by_hash);
}

static struct td_error *append(struct maker *maker, enum td_atlas_part part, const void *item,
			       size_t size)
{
	size_t total = size;
	for (size_t i = 0; i < TD_ATLAS_PARTS; i++)
		total += maker->parts[i].size + 2 * sizeof(uint64_t); // its size, and its padding
	if (total > TD_MAX_ATLAS_BYTES)
		return td_error_new(TD_TOO_LARGE, "the module is too large for an atlas");
	td_write(&maker->parts[part], item, size);
	return TD_TAKE(maker->parts[part].error);
}

// Gives the item's offset. If two have one hash, the second is merely kept more than once.
static struct td_error *intern(struct maker *maker, enum td_atlas_part part, struct td_map *known,
			       const void *item, size_t size, uint32_t *ret)
{
	const struct td_writer *items = &maker->parts[part];
	uint64_t hash = td_map_hash(item, size);
	*ret = td_map_get(known, hash);
	if (*ret != TD_NONE && size <= items->size - *ret &&
	    memcmp(items->data + *ret, item, size) == 0)
		return NULL;
	*ret = (uint32_t)items->size;
	TD_TRY(append(maker, part, item, size));
	return td_map_put(known, hash, *ret);
}

static struct td_error *add_string(struct maker *maker, const char *text, uint32_t *ret)
{
	*ret = 0;
	return text ? intern(maker, TD_ATLAS_STRINGS, &maker->string_by_hash, text,
			     strlen(text) + 1, ret) :
		      NULL;
}

static struct td_error *add_functions(struct maker *maker, struct td_elf *elf, struct td_elf *debug)
{
	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	TD_TRY(td_functions_load(elf, debug, &functions));
	for (uint32_t i = 0; i < td_functions_count(functions); i++) {
		struct td_function_start start = td_functions_start(functions, i);
		struct td_atlas_function row = { start.entry, .is_stub = start.is_stub,
						 .is_gap = start.is_gap };
		TD_TRY(add_string(maker, start.symbol, &row.symbol));
		TD_TRY(append(maker, TD_ATLAS_FUNCTIONS, &row, sizeof(row)));
	}
	for (struct td_interval row = { 0 }; row.end < UINT64_MAX;) {
		struct td_function_range range = td_functions_find(functions, row.end);
		row = (struct td_interval){ range.start, range.end, range.function };
		TD_TRY(append(maker, TD_ATLAS_FUNCTION_RANGES, &row, sizeof(row)));
	}
	return NULL;
}

static struct td_error *add_point(struct maker *maker, enum td_atlas_part part,
				  const struct td_source_point *point)
{
	struct td_atlas_point row = { point->address, .line = point->line };
	TD_TRY(add_string(maker, point->file, &row.file));
	return append(maker, part, &row, sizeof(row));
}

static struct td_error *add_declaration(void *maker, const struct td_source_point *point)
{
	return add_point(maker, TD_ATLAS_DECLARATIONS, point);
}

static struct td_error *add_line(void *maker, const struct td_source_point *point)
{
	return add_point(maker, TD_ATLAS_LINES, point);
}

// Replaces *number, the call that `frame` was inlined into, with that of `frame`.
static struct td_error *add_call(struct maker *maker, const struct td_inline_frame *frame,
				 uint32_t *number)
{
	struct td_atlas_call call = { *number, .line = frame->call_line };
	TD_TRY(add_string(maker, frame->function, &call.function));
	TD_TRY(add_string(maker, frame->call_file, &call.file));
	TD_TRY(intern(maker, TD_ATLAS_CALLS, &maker->call_by_hash, &call, sizeof(call), number));
	*number /= sizeof(call);
	return NULL;
}

static struct td_error *add_range(void *maker, const struct td_line_range *range)
{
	struct td_atlas_range row = { range->start, (uint32_t)(range->end - range->start),
				      .line = range->line, .call = TD_NONE };
	TD_TRY(add_string(maker, range->file, &row.file));
	for (size_t i = range->inline_count; i--;)
		TD_TRY(add_call(maker, &range->inlines[i], &row.call));
	return append(maker, TD_ATLAS_RANGES, &row, sizeof(row));
}

static struct td_error *end_unit(void *context, const struct td_address_range *spans, size_t count)
{
	struct maker *maker = context;
	TD_TRY(append(maker, TD_ATLAS_SPANS, spans, count * sizeof(*spans)));
	struct td_atlas_unit unit = {
		(uint32_t)td_atlas_count(maker, TD_ATLAS_SPANS, *spans),
		(uint32_t)td_atlas_count(maker, TD_ATLAS_DECLARATIONS, struct td_atlas_point),
		(uint32_t)td_atlas_count(maker, TD_ATLAS_LINES, struct td_atlas_point),
		(uint32_t)td_atlas_count(maker, TD_ATLAS_RANGES, struct td_atlas_range),
	};
	return append(maker, TD_ATLAS_UNITS, &unit, sizeof(unit));
}

static struct td_error *add_positions(struct maker *maker, struct td_elf *dwarf)
{
	TD_CLEANUP(td_supplements_deinit) struct td_supplements none = { 0 };
	const struct td_line_visitor visitor = { .range = add_range,
						 .context = maker,
						 .function = add_declaration,
						 .line = add_line,
						 .unit = end_unit,
						 .supplements = &none };
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		td_lines_visit(dwarf, &(struct td_address_range){ 0, UINT64_MAX }, 1, &visitor);
	if (err && err->code != TD_INVALID && err->code != TD_TOO_LARGE)
		return TD_TAKE(err);
	if (err || none.was_asked)
		for (size_t part = TD_ATLAS_UNITS; part < TD_ATLAS_PARTS; part++)
			maker->parts[part].size = 0;
	return NULL;
}

struct td_error *td_atlas_make(struct td_elf *elf, struct td_elf *debug, struct td_elf *dwarf,
			       struct td_writer *out)
{
	TD_CLEANUP(maker_deinit) struct maker maker = { 0 };
	struct td_writer *strings = &maker.parts[TD_ATLAS_STRINGS];
	TD_TRY(append(&maker, TD_ATLAS_STRINGS, "", 1));
	TD_TRY(add_functions(&maker, elf, debug));
	// Go's own table is as quick to read.
	if (dwarf && dwarf->has_debug_info)
		TD_TRY(add_positions(&maker, dwarf));
	td_write(strings, &(uint64_t){ 0 }, -strings->size % 8);
	TD_TRY(TD_TAKE(strings->error));

	for (size_t part = 0; part < TD_ATLAS_PARTS; part++)
		td_write(out, &(uint64_t){ maker.parts[part].size }, sizeof(uint64_t));
	for (size_t part = 0; part < TD_ATLAS_PARTS; part++)
		if (maker.parts[part].size)
			td_write(out, maker.parts[part].data, maker.parts[part].size);
	return NULL;
}
