// Works through one compilation unit at a time: collects its inlined calls, then streams its line
// table, cutting each row to the wanted code and at the edges of those calls.
#include "trace/symbols/lines.h"

#include "trace/symbols/die_names.h"
#include "trace/symbols/go_lines.h"
#include "trace/symbols/units.h"

#define MAX_WANTED_BYTES UINT32_MAX
#define MAX_ORIGINS 8 // links from a function to its declaration

struct inlined_call {
	Dwarf_Die die;
	uint32_t parent; // TD_NONE if it lies directly in a function
	uint32_t depth;
	bool is_described;
	struct td_inline_frame frame;
};

struct reader {
	const struct td_line_visitor *visitor;
	struct td_intervals code;
	// Several units may describe one function, such as a template's. So each wanted byte has a
	// bit that is set once a unit has claimed it. An interval's value is the number of its
	// first bit.
	struct td_intervals wanted;
	uint8_t *claimed;
	struct td_die_names names;

	// Of the current unit:
	struct td_line_table *table;
	TD_VEC(struct inlined_call) calls;
	struct td_intervals call_ranges;
	TD_VEC(struct td_inline_frame) frames;
	struct td_line_range pending; // held back, as the next row may continue it
	uint32_t pending_call;
};

static void reader_deinit(struct reader *reader)
{
	td_vec_free(&reader->code);
	td_vec_free(&reader->wanted);
	td_vec_free(&reader->calls);
	td_vec_free(&reader->call_ranges);
	td_vec_free(&reader->frames);
	td_die_names_deinit(&reader->names);
	free(reader->claimed);
}

static struct td_error *set_wanted(struct reader *reader, const struct td_address_range *wanted,
				   size_t count)
{
	const struct td_intervals *code = &reader->code;
	uint64_t bits = 0;
	for (const struct td_address_range *range = wanted; range < wanted + count; range++) {
		for (size_t i = td_intervals_search(code, range->start);
		     i < code->count && code->items[i].start < range->end; i++) {
			struct td_interval interval = { TD_MAX(range->start, code->items[i].start),
							TD_MIN(range->end, code->items[i].end),
							(uint32_t)bits };
			if (interval.end - interval.start > MAX_WANTED_BYTES - bits)
				return td_error_new(
					TD_INVALID,
					"source lines are read for at most 4 GiB of code");
			bits += interval.end - interval.start;
			TD_TRY(td_vec_push(&reader->wanted, interval));
		}
	}
	TD_TRY_ALLOC(reader->claimed, calloc(bits / 8 + 1, 1));
	return NULL;
}

static bool is_claimed(const struct reader *reader, uint64_t bit)
{
	return reader->claimed[bit / 8] >> bit % 8 & 1;
}

// Finds the first wanted, unclaimed byte in a range. Gives its address and its interval, or NULL.
static const struct td_interval *find_unclaimed(const struct reader *reader, uint64_t *address,
						uint64_t end)
{
	const struct td_intervals *wanted = &reader->wanted;
	for (size_t i = td_intervals_search(wanted, *address);
	     i < wanted->count && wanted->items[i].start < end; i++) {
		const struct td_interval *interval = &wanted->items[i];
		for (uint64_t at = TD_MAX(*address, interval->start);
		     at < TD_MIN(end, interval->end); at++) {
			if (!is_claimed(reader, interval->value + at - interval->start)) {
				*address = at;
				return interval;
			}
		}
	}
	return NULL;
}

// Claims bytes from `at` until one is taken already, and returns where that is.
static uint64_t claim(struct reader *reader, const struct td_interval *interval, uint64_t at,
		      uint64_t end)
{
	for (uint64_t bit = interval->value + at - interval->start;
	     at < TD_MIN(end, interval->end) && !is_claimed(reader, bit); at++, bit++)
		reader->claimed[bit / 8] |= (uint8_t)(1 << bit % 8);
	return at;
}

// Code that the linker discarded is still described, at address 0 or another impossible one.
static bool is_wanted(const struct reader *reader, uint64_t start, uint64_t end)
{
	return find_unclaimed(reader, &(uint64_t){ start }, end) &&
	       td_intervals_find(&reader->code, start);
}

static struct td_error *holds_wanted_code(const struct reader *reader, Dwarf_Die *die, bool *ret)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	*ret = false;
	while (!*ret && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0)
		*ret = is_wanted(reader, start, end);
	return next < 0 ? td_dwarf_error() : NULL;
}

// A definition leaves out what its origin says. One in another unit numbers its files differently.
static bool find_declaration(Dwarf_Die *function, unsigned attribute, uint64_t *ret)
{
	Dwarf_Die die = *function;
	for (int i = 0; i < MAX_ORIGINS && die.cu == function->cu; i++) {
		if (dwarf_hasattr(&die, attribute)) {
			*ret = td_die_number(&die, attribute);
			return true;
		}
		if (!td_die_follow(&die, DW_AT_abstract_origin, &die) &&
		    !td_die_follow(&die, DW_AT_specification, &die))
			break;
	}
	return false;
}

static struct td_error *visit_function(const struct reader *reader, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;
	if (!reader->visitor->function || dwarf_ranges(die, 0, &base, &start, &end) <= 0 ||
	    !td_intervals_find(&reader->code, start))
		return NULL;
	struct td_source_point declaration = { start };
	uint64_t file = 0, line = 0;
	if (find_declaration(die, DW_AT_decl_file, &file) &&
	    find_declaration(die, DW_AT_decl_line, &line))
		TD_TRY(td_line_table_path(reader->table, file, &declaration.file));
	declaration.line = (uint32_t)line;
	return reader->visitor->function(reader->visitor->context, &declaration);
}

// The scope of the entries in a function that is not wanted.
#define IGNORED (TD_NONE - 1)

static struct td_error *collect_call(void *context, Dwarf_Die *die, uint32_t *scope)
{
	struct reader *reader = context;
	int tag = dwarf_tag(die);
	if (tag == DW_TAG_subprogram) {
		bool has_code =
			dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
		if (has_code) {
			TD_TRY(visit_function(reader, die));
			TD_TRY(holds_wanted_code(reader, die, &has_code));
		}
		*scope = has_code ? TD_NONE : IGNORED;
	}
	if (tag != DW_TAG_inlined_subroutine || *scope == IGNORED)
		return NULL;

	struct inlined_call call = { *die, *scope };
	call.depth = *scope == TD_NONE ? 0 : reader->calls.items[*scope].depth + 1;
	*scope = (uint32_t)reader->calls.count;
	TD_TRY(td_vec_push(&reader->calls, call));
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0)
		if (is_wanted(reader, start, end))
			TD_TRY(td_vec_push(&reader->call_ranges,
					   (struct td_interval){ .start = start,
								 .end = end,
								 .value = *scope,
								 .depth = call.depth }));
	return next < 0 ? td_dwarf_error() : NULL;
}

static struct td_error *describe_call(struct reader *reader, struct inlined_call *call)
{
	Dwarf_Die function;
	if (td_die_follow(&call->die, DW_AT_abstract_origin, &function))
		TD_TRY(td_die_names_get(&reader->names, &function, &call->frame.function));
	if (dwarf_hasattr(&call->die, DW_AT_call_file))
		TD_TRY(td_line_table_path(reader->table, td_die_number(&call->die, DW_AT_call_file),
					  &call->frame.call_file));
	call->frame.call_line = (uint32_t)td_die_number(&call->die, DW_AT_call_line);
	call->is_described = true;
	return NULL;
}

static struct td_error *flush_pending(struct reader *reader)
{
	struct td_line_range range = reader->pending;
	reader->pending = (struct td_line_range){ 0 };
	if (!range.file || !range.line)
		return NULL;
	reader->frames.count = 0;
	for (uint32_t i = reader->pending_call; i != TD_NONE; i = reader->calls.items[i].parent) {
		struct inlined_call *call = &reader->calls.items[i];
		if (!call->is_described)
			TD_TRY(describe_call(reader, call));
		TD_TRY(td_vec_push(&reader->frames, call->frame));
	}
	range.inlines = reader->frames.items;
	range.inline_count = reader->frames.count;
	return reader->visitor->range(reader->visitor->context, &range);
}

// The innermost inlined call at an address, or TD_NONE. Lowers *end to where that changes.
static uint32_t find_call(const struct reader *reader, uint64_t address, uint64_t *end)
{
	size_t i = td_intervals_search(&reader->call_ranges, address);
	if (i == reader->call_ranges.count)
		return TD_NONE;
	const struct td_interval *interval = &reader->call_ranges.items[i];
	bool is_inside = interval->start <= address;
	*end = TD_MIN(*end, is_inside ? interval->end : interval->start);
	return is_inside ? interval->value : TD_NONE;
}

static struct td_error *visit_line(const struct reader *reader, const struct td_line_row *row)
{
	if (!reader->visitor->line || !row->line)
		return NULL;
	struct td_source_point point = { row->start, .line = row->line };
	TD_TRY(td_line_table_path(reader->table, row->file, &point.file));
	return point.file ? reader->visitor->line(reader->visitor->context, &point) : NULL;
}

static struct td_error *take_row(void *context, const struct td_line_row *row)
{
	struct reader *reader = context;
	TD_TRY(visit_line(reader, row));
	struct td_line_range *pending = &reader->pending;
	const struct td_interval *interval;
	for (uint64_t at = row->start; (interval = find_unclaimed(reader, &at, row->end));) {
		const char *file;
		TD_TRY(td_line_table_path(reader->table, row->file, &file));
		uint64_t end = row->end;
		uint32_t call = find_call(reader, at, &end);
		if (pending->end != at || at == interval->start || pending->file != file ||
		    pending->line != row->line || reader->pending_call != call) {
			TD_TRY(flush_pending(reader));
			*pending = (struct td_line_range){
				.start = at, .end = at, .file = file, .line = row->line
			};
			reader->pending_call = call;
		}
		at = pending->end = claim(reader, interval, at, end);
	}
	return NULL;
}

static struct td_error *read_unit(void *context, Dwarf_Die *unit,
				  const struct td_line_sections *sections)
{
	struct reader *reader = context;
	bool has_code = false;
	TD_TRY(holds_wanted_code(reader, unit, &has_code));
	if (!has_code)
		return NULL;
	if (reader->visitor->lacks_inlining && !dwarf_haschildren(unit) &&
	    (dwarf_hasattr(unit, DW_AT_dwo_name) || dwarf_hasattr(unit, DW_AT_GNU_dwo_name)))
		*reader->visitor->lacks_inlining = true;

	TD_CLEANUP(td_line_table_closep) struct td_line_table *table = NULL;
	TD_TRY(td_unit_open_table(unit, sections, &table));
	reader->table = table;
	reader->calls.count = reader->call_ranges.count = 0;
	td_die_names_trim(&reader->names);
	TD_TRY(td_die_walk(unit, &(struct td_die_visitor){ collect_call, reader }));
	TD_TRY(td_intervals_flatten(&reader->call_ranges));
	TD_TRY(td_line_table_visit(table, &reader->code,
				   &(struct td_line_row_visitor){ take_row, reader }));
	return flush_pending(reader);
}

struct td_error *td_lines_visit(struct td_elf *elf, const struct td_address_range *wanted,
				size_t count, const struct td_line_visitor *visitor)
{
	struct td_go_table table;
	if (!elf->has_debug_info && td_go_table_find(elf, &table))
		return td_go_lines_visit(&table, wanted, count, visitor);
	if (!elf->has_debug_info || !count)
		return NULL;
	TD_CLEANUP(reader_deinit) struct reader reader = { visitor };
	TD_TRY(td_elf_list_code(elf, &reader.code));
	TD_TRY(set_wanted(&reader, wanted, count));
	return td_units_visit(elf, &(struct td_unit_visitor){ read_unit, &reader });
}
