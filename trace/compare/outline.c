#include "trace/compare/outline.h"

#include "trace/index/positions.h"
#include "trace/symbols/lines.h"

struct row {
	uint64_t function, key;
	uint64_t size; // of its code
	uint32_t line;
};

// Of all functions that ran, by function and line. Inlined code is not in it.
struct outline {
	struct td_diff_code *code;
	struct td_functions *functions; // of the module that is being read
	TD_VEC(struct row) rows;
};

static void outline_deinit(struct outline *outline)
{
	td_vec_free(&outline->rows);
}

static struct td_error *add_row(void *context, const struct td_line_range *range)
{
	struct outline *outline = context;
	uint32_t function = td_functions_find(outline->functions, range->start).function;
	struct td_diff_line line = { .file = range->file, .line = range->line };
	td_diff_line_name(&line, td_functions_name(outline->functions, function));
	if (range->inline_count)
		return NULL;
	return td_vec_push(&outline->rows,
			   (struct row){ .function = line.key,
					 .key = td_diff_line_key(outline->code, &line),
					 .size = range->end - range->start,
					 .line = line.line });
}

static struct td_error *read_module(struct outline *outline, uint32_t module)
{
	struct td_trace *trace = outline->code->trace;
	TD_TRY(td_codemap_functions(&trace->source.code, module, &outline->functions));
	TD_AUTO_VEC TD_VEC(struct td_address_range) wanted = { 0 };
	td_index_each (
		row, &trace->db,
		"SELECT start + size - 1 FROM lines WHERE module = ? AND size > 1 ORDER BY start",
		module) {
		uint64_t address = td_index_address_key(td_index_u64(&row, 0));
		if (wanted.count && address < td_vec_last(&wanted)->end)
			continue;
		struct td_function_range range = td_functions_find(outline->functions, address);
		TD_TRY(td_vec_push(&wanted, (struct td_address_range){ range.start, range.end }));
	}
	struct td_elf *dwarf = td_dwarf_of(&trace->source.code.modules.items[module]);
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_lines_visit(dwarf, wanted.items, wanted.count,
					      &(struct td_line_visitor){ add_row, outline });
	// The trace has a warning about damaged DWARF already.
	return err && err->code == TD_INVALID ? NULL : TD_TAKE(err);
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *x = a, *y = b;
	return TD_COMPARE(x->function, y->function) ?:
		       TD_COMPARE(x->line, y->line) ?:
						      TD_COMPARE(x->key, y->key);
}

static struct td_error *read_outline(struct outline *outline)
{
	for (uint32_t i = 0; i < outline->code->modules.count; i++) {
		if (outline->code->modules.items[i].way == TD_DIFF_BY_LINE)
			TD_TRY(read_module(outline, i));
	}
	td_vec_sort(&outline->rows, compare_rows);
	struct row *rows = outline->rows.items;
	size_t kept = 0;
	td_vec_each (row, &outline->rows) {
		if (kept && rows[kept - 1].key == row->key)
			rows[kept - 1].size += row->size;
		else
			rows[kept++] = *row;
	}
	outline->rows.count = kept;
	return NULL;
}

// Pairs the lines from the end while their code has the same size, and the rest from the start.
static struct td_error *match_function(struct td_diff_code *code, const struct row *ours,
				       size_t count, const struct row *theirs, size_t their_count)
{
	size_t same = 0, shorter = TD_MIN(count, their_count), tail = 0;
	while (same < shorter && ours[same].key == theirs[same].key &&
	       ours[same].size == theirs[same].size)
		same++;
	while (same + tail < shorter &&
	       ours[count - 1 - tail].size == theirs[their_count - 1 - tail].size)
		tail++;
	// An edit that moved no line may still have given code to one, or taken it away.
	if (ours[count - 1].key == theirs[their_count - 1].key && count != their_count)
		return NULL;
	for (size_t i = same; i < count; i++) {
		uint64_t key = ~ours[i].key; // no line has it
		if (i >= count - tail)
			key = theirs[their_count - (count - i)].key;
		else if (i < their_count - tail)
			key = theirs[i].key;
		TD_TRY(td_map_put(&code->new_key_by_old, ours[i].key,
				  (uint32_t)code->new_keys.count));
		TD_TRY(td_vec_push(&code->new_keys, key));
	}
	return NULL;
}

static size_t count_rows(const struct outline *outline, size_t from, uint64_t function)
{
	size_t to = from;
	while (to < outline->rows.count && outline->rows.items[to].function == function)
		to++;
	return to - from;
}

struct td_error *td_outlines_match(struct td_diff_code *here, struct td_diff_code *there)
{
	TD_CLEANUP(outline_deinit) struct outline ours = { here };
	TD_CLEANUP(outline_deinit) struct outline theirs = { there };
	TD_TRY(read_outline(&ours));
	TD_TRY(read_outline(&theirs));
	for (size_t i = 0, j = 0; i < ours.rows.count && j < theirs.rows.count;) {
		const struct row *a = &ours.rows.items[i], *b = &theirs.rows.items[j];
		uint64_t function = TD_MIN(a->function, b->function);
		size_t count = count_rows(&ours, i, function);
		size_t their_count = count_rows(&theirs, j, function);
		if (count && their_count)
			TD_TRY(match_function(here, a, count, b, their_count));
		i += count;
		j += their_count;
	}
	return NULL;
}
