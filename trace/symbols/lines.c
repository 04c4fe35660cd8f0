// Works through one compilation unit at a time: collects its inlined calls, then streams its line
// table, cutting each row to the wanted code and at the edges of those calls.
#include "trace/symbols/lines.h"

#include "trace/symbols/die_names.h"
#include "trace/symbols/go_lines.h"
#include "trace/symbols/units.h"
#include "trace/symbols/wanted.h"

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
	struct td_units units;
	struct td_intervals code;
	struct td_wanted wanted;
	struct td_die_names names;
	struct td_intervals ranges; // of the last entry
	// The tables of the units into which dwz has moved what several have in common.
	TD_VEC(struct td_line_table *) shared_tables;
	struct td_map shared_table_by_unit;

	// Of the current unit:
	struct td_line_table *table;
	struct td_split_unit split;
	TD_VEC(struct td_address_range) spans;
	TD_VEC(struct inlined_call) calls;
	struct td_intervals call_ranges;
	TD_VEC(struct td_inline_frame) frames;
	struct td_line_range pending; // held back, as the next row may continue it
	uint32_t pending_call;
};

static void reader_deinit(struct reader *reader)
{
	td_vec_free(&reader->code);
	td_wanted_deinit(&reader->wanted);
	td_vec_free(&reader->spans);
	td_vec_free(&reader->calls);
	td_vec_free(&reader->call_ranges);
	td_vec_free(&reader->frames);
	td_die_names_deinit(&reader->names);
	td_vec_free(&reader->ranges);
	td_vec_each (table, &reader->shared_tables)
		td_line_table_closep(table);
	td_vec_free(&reader->shared_tables);
	td_map_free(&reader->shared_table_by_unit);
	td_split_close(&reader->split);
	td_units_close(&reader->units);
}

// Code that the linker discarded is still described, at address 0 or another impossible one.
static bool is_wanted(const struct reader *reader, uint64_t start, uint64_t end)
{
	return td_wanted_find(&reader->wanted, &(uint64_t){ start }, end) &&
	       td_intervals_find(&reader->code, start);
}

static struct td_error *read_ranges(struct reader *reader, Dwarf_Die *die)
{
	reader->ranges.count = 0;
	if (die->cu == reader->split.die.cu)
		return td_split_ranges(&reader->split, die, &reader->ranges);
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;
	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0)
		TD_TRY(td_vec_push(&reader->ranges, (struct td_interval){ start, end }));
	return next < 0 ? td_dwarf_error() : NULL;
}

// Of the entry whose ranges were read last.
static bool holds_wanted_code(const struct reader *reader)
{
	td_vec_each (range, &reader->ranges)
		if (is_wanted(reader, range->start, range->end))
			return true;
	return false;
}

static bool find_shared_unit(Dwarf_Die *die, Dwarf_Die *ret)
{
	return dwarf_diecu(die, ret, NULL, NULL) && dwarf_tag(ret) == DW_TAG_partial_unit &&
	       dwarf_hasattr(ret, DW_AT_stmt_list);
}

// A definition leaves out what its origin says. Gives the entry that has the attribute.
static bool find_declaration(Dwarf_Die *function, unsigned attribute, Dwarf_Die *ret)
{
	*ret = *function;
	for (int i = 0; i < MAX_ORIGINS; i++) {
		if (ret->cu != function->cu && !find_shared_unit(ret, &(Dwarf_Die){ 0 }))
			break;
		if (dwarf_hasattr(ret, attribute))
			return true;
		if (!td_die_follow(ret, DW_AT_abstract_origin, ret) &&
		    !td_die_follow(ret, DW_AT_specification, ret))
			break;
	}
	return false;
}

// Each unit numbers its files differently.
static struct td_error *find_table(struct reader *reader, Dwarf_Die *die,
				   struct td_line_table **ret)
{
	Dwarf_Die unit;
	*ret = reader->table;
	if (!find_shared_unit(die, &unit))
		return NULL;
	uint32_t number = td_map_get(&reader->shared_table_by_unit, (uintptr_t)unit.cu);
	if (number == TD_NONE) {
		number = (uint32_t)reader->shared_tables.count;
		TD_TRY(td_vec_push(&reader->shared_tables, NULL));
		TD_TRY(td_units_open_table(&reader->units, &unit,
					   td_vec_last(&reader->shared_tables)));
		TD_TRY(td_map_put(&reader->shared_table_by_unit, (uintptr_t)unit.cu, number));
	}
	*ret = reader->shared_tables.items[number];
	return NULL;
}

static struct td_error *visit_function(struct reader *reader, Dwarf_Die *die)
{
	if (!reader->visitor->function || !reader->ranges.count ||
	    !td_intervals_find(&reader->code, reader->ranges.items->start))
		return NULL;
	struct td_source_point declaration = { reader->ranges.items->start };
	Dwarf_Die with_file, with_line;
	if (find_declaration(die, DW_AT_decl_file, &with_file) &&
	    find_declaration(die, DW_AT_decl_line, &with_line)) {
		struct td_line_table *table;
		TD_TRY(find_table(reader, &with_file, &table));
		TD_TRY(td_line_table_path(table, td_die_number(&with_file, DW_AT_decl_file),
					  &declaration.file));
		declaration.line = (uint32_t)td_die_number(&with_line, DW_AT_decl_line);
	}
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
			TD_TRY(read_ranges(reader, die));
			TD_TRY(visit_function(reader, die));
		}
		*scope = has_code && holds_wanted_code(reader) ? TD_NONE : IGNORED;
	}
	if (tag != DW_TAG_inlined_subroutine || *scope == IGNORED)
		return NULL;

	struct inlined_call call = { *die, *scope };
	call.depth = *scope == TD_NONE ? 0 : reader->calls.items[*scope].depth + 1;
	*scope = (uint32_t)reader->calls.count;
	TD_TRY(td_vec_push(&reader->calls, call));
	TD_TRY(read_ranges(reader, die));
	td_vec_each (range, &reader->ranges)
		if (is_wanted(reader, range->start, range->end))
			TD_TRY(td_vec_push(&reader->call_ranges,
					   (struct td_interval){ range->start, range->end, *scope,
								 call.depth }));
	return NULL;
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

static struct td_error *visit_line(void *context, const struct td_line_row *row)
{
	const struct reader *reader = context;
	if (!row->line)
		return NULL;
	struct td_source_point point = { row->start, .line = row->line };
	TD_TRY(td_line_table_path(reader->table, row->file, &point.file));
	return point.file ? reader->visitor->line(reader->visitor->context, &point) : NULL;
}

static struct td_error *take_row(void *context, const struct td_line_row *row)
{
	struct reader *reader = context;
	struct td_line_range *pending = &reader->pending;
	const struct td_interval *interval;
	for (uint64_t at = row->start;
	     (interval = td_wanted_find(&reader->wanted, &at, row->end));) {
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
		at = pending->end = td_wanted_claim(&reader->wanted, interval, at, end);
	}
	return NULL;
}

static struct td_error *list_spans(struct reader *reader)
{
	reader->spans.count = 0;
	td_vec_each (range, &reader->ranges) {
		if (!td_intervals_find(&reader->code, range->start))
			continue;
		const struct td_interval *interval;
		for (struct td_address_range span = { range->start };
		     (interval = td_wanted_find(&reader->wanted, &span.start, range->end));
		     span.start = span.end) {
			span.end =
				td_wanted_reach(&reader->wanted, interval, span.start, range->end);
			TD_TRY(td_vec_push(&reader->spans, span));
		}
	}
	return NULL;
}

static struct td_error *read_unit(void *context, Dwarf_Die *unit)
{
	struct reader *reader = context;
	TD_TRY(read_ranges(reader, unit));
	TD_TRY(list_spans(reader));
	if (!reader->spans.count)
		return NULL;
	// The cache refers to the last split unit's entries.
	if (reader->split.die.cu)
		td_die_names_deinit(&reader->names);
	td_die_names_trim(&reader->names);
	td_split_close(&reader->split);
	TD_TRY(td_units_open_split(&reader->units, unit, &reader->split));

	TD_CLEANUP(td_line_table_closep) struct td_line_table *table = NULL;
	TD_TRY(td_units_open_table(&reader->units, unit, &table));
	reader->table = table;
	reader->calls.count = reader->call_ranges.count = 0;
	TD_TRY(td_die_walk(reader->split.die.cu ? &reader->split.die : unit,
			   &(struct td_die_visitor){ collect_call, reader }));
	TD_TRY(td_intervals_flatten(&reader->call_ranges));
	const struct td_line_visitor *visitor = reader->visitor;
	// Damage stops both passes at the same row, and the rows before it are still of use.
	TD_CLEANUP(td_error_freep) struct td_error *err = NULL;
	if (visitor->line)
		err = td_line_table_visit(table, &reader->code,
					  &(struct td_line_row_visitor){ visit_line, reader });
	TD_TRY(td_line_table_visit(table, &reader->code,
				   &(struct td_line_row_visitor){ take_row, reader }));
	TD_TRY(TD_TAKE(err));
	TD_TRY(flush_pending(reader));
	if (!visitor->unit)
		return NULL;
	return visitor->unit(visitor->context, reader->spans.items, reader->spans.count);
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
	TD_TRY(td_wanted_init(&reader.wanted, &reader.code, wanted, count));
	TD_TRY(td_units_open(&reader.units, elf, visitor->supplements));
	return td_units_visit(&reader.units, &(struct td_unit_visitor){ read_unit, &reader });
}
