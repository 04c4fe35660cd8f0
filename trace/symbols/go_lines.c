#include "trace/symbols/go_lines.h"

#include "base/map.h"
#include "base/search.h"
#include "base/vec.h"

#define MAX_INLINING_DEPTH 100
// Functions may share programs, but only a damaged table has more steps than this for each byte.
#define MAX_STEPS_PER_BYTE 64

// A value, which holds from the step before up to `end`.
struct step {
	uint64_t end;
	int32_t value;
};

// A TD_VEC.
struct steps {
	struct step *items;
	size_t count, capacity;
};

struct reader {
	const struct td_go_table *table;
	const struct td_address_range *wanted;
	size_t wanted_count;
	const struct td_line_visitor *visitor;
	uint64_t steps_left;
	struct td_map wanted_units;

	struct td_go_function function;
	struct steps files, lines, calls;
	struct td_inline_frame frames[MAX_INLINING_DEPTH];
};

static void reader_deinit(struct reader *reader)
{
	td_map_free(&reader->wanted_units);
	td_vec_free(&reader->files);
	td_vec_free(&reader->lines);
	td_vec_free(&reader->calls);
}

static struct td_error *damaged(void)
{
	return td_error_new(TD_INVALID, "Go's table of functions and lines is damaged");
}

// A program is pairs of a change of the value, with its sign in the lowest bit, and a length.
static struct td_error *run_program(struct reader *reader, uint32_t offset, struct steps *steps)
{
	struct td_scan scan = td_scan_at(reader->table->programs, offset);
	uint64_t address = reader->function.start;
	uint32_t value = UINT32_MAX;
	steps->count = 0;
	while (offset && address < reader->function.end) {
		uint32_t change = (uint32_t)td_scan_leb128(&scan, false);
		if (!change && steps->count)
			break;
		value += -(change & 1) ^ change >> 1;
		uint64_t length = td_scan_leb128(&scan, false);
		address += TD_MIN(length, reader->function.end - address);
		if (scan.failed || !reader->steps_left--)
			return damaged();
		TD_TRY(td_vec_push(steps, (struct step){ address, (int32_t)value }));
	}
	return NULL;
}

// -1 if there is none. Lowers `*end` to where it changes.
static int32_t value_at(const struct steps *steps, uint64_t address, uint64_t *end)
{
	size_t passed = td_count_leading(i, steps->count, steps->items[i].end <= address);
	if (passed == steps->count)
		return -1;
	*end = TD_MIN(*end, steps->items[passed].end);
	return steps->items[passed].value;
}

// Gives the inlined call that holds `address`, or -1.
static int32_t find_position(const struct reader *reader, uint64_t address, uint64_t *end,
			     const char **ret_file, uint32_t *ret_line)
{
	int32_t line = value_at(&reader->lines, address, end);
	*ret_line = line > 0 ? (uint32_t)line : 0;
	*ret_file = td_go_table_file(reader->table, reader->function.unit,
				     value_at(&reader->files, address, end));
	return value_at(&reader->calls, address, end);
}

// Each inlined call names an instruction whose position is that of the call.
static size_t find_frames(struct reader *reader, int32_t call)
{
	const struct td_go_table *table = reader->table;
	uint64_t size = table->has_start_lines ? 16 : 20, name_at = table->has_start_lines ? 4 : 12;
	size_t depth = 0;
	while (call >= 0 && depth < MAX_INLINING_DEPTH) {
		struct td_scan scan = td_scan_at(
			table->data, reader->function.calls + (uint64_t)call * size + name_at);
		struct td_inline_frame *frame = &reader->frames[depth];
		frame->function = td_go_table_name(table, td_scan_unsigned(&scan, 4));
		uint64_t site = reader->function.start + td_scan_unsigned(&scan, 4);
		if (scan.failed)
			break;
		depth++;
		call = find_position(reader, site, &(uint64_t){ 0 }, &frame->call_file,
				     &frame->call_line);
	}
	return depth;
}

// The first wanted range that ends after `address`.
static size_t find_wanted(const struct reader *reader, uint64_t address)
{
	return td_count_leading(i, reader->wanted_count, reader->wanted[i].end <= address);
}

static struct td_error *visit_row(struct reader *reader, struct td_line_range row, int32_t call)
{
	const struct td_line_visitor *visitor = reader->visitor;
	if (visitor->line)
		TD_TRY(visitor->line(visitor->context,
				     &(struct td_source_point){ row.start, row.file, row.line }));
	for (size_t i = find_wanted(reader, row.start);
	     i < reader->wanted_count && reader->wanted[i].start < row.end; i++) {
		struct td_line_range range = row;
		range.start = TD_MAX(row.start, reader->wanted[i].start);
		range.end = TD_MIN(row.end, reader->wanted[i].end);
		range.inlines = reader->frames;
		range.inline_count = find_frames(reader, call);
		TD_TRY(visitor->range(visitor->context, &range));
	}
	return NULL;
}

static struct td_error *visit_function(struct reader *reader)
{
	const struct td_go_function *function = &reader->function;
	const struct td_line_visitor *visitor = reader->visitor;
	TD_TRY(run_program(reader, function->file_program, &reader->files));
	TD_TRY(run_program(reader, function->line_program, &reader->lines));
	TD_TRY(run_program(reader, function->call_program, &reader->calls));
	for (uint64_t address = function->start; address < function->end;) {
		struct td_line_range row = { address, function->end };
		int32_t call = find_position(reader, address, &row.end, &row.file, &row.line);
		if (address == function->start && visitor->function)
			TD_TRY(visitor->function(
				visitor->context,
				&(struct td_source_point){ address, row.file,
							   function->line ?: row.line }));
		if (row.file && row.line)
			TD_TRY(visit_row(reader, row, call));
		address = row.end;
	}
	return NULL;
}

static struct td_error *find_wanted_units(struct reader *reader)
{
	struct td_go_function *function = &reader->function;
	for (uint64_t i = 0; i < reader->table->function_count; i++) {
		// Each ends where the next begins, so none overlap.
		if (!td_go_table_function(reader->table, i, function) &&
		    function->start > function->end)
			return damaged();
		size_t first = find_wanted(reader, function->start);
		if (first < reader->wanted_count && reader->wanted[first].start < function->end)
			TD_TRY(td_map_put(&reader->wanted_units, function->unit, true));
	}
	return NULL;
}

struct td_error *td_go_lines_visit(const struct td_go_table *table,
				   const struct td_address_range *wanted, size_t count,
				   const struct td_line_visitor *visitor)
{
	TD_CLEANUP(reader_deinit)
	struct reader reader = { table, wanted, count, visitor,
				 .steps_left = table->programs.size * MAX_STEPS_PER_BYTE };
	TD_TRY(find_wanted_units(&reader));
	for (uint64_t i = 0; i < table->function_count; i++)
		if (td_go_table_function(table, i, &reader.function) &&
		    td_map_get(&reader.wanted_units, reader.function.unit) != TD_NONE)
			TD_TRY(visit_function(&reader));
	return NULL;
}
