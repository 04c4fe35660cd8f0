#include "trace/compare/outline.h"

#include "trace/symbols/lines.h"

struct reader {
	const struct td_diff_code *code;
	struct td_outline *outline;
	uint32_t module;
	struct td_functions *functions;
};

static struct td_error *add_row(void *context, const struct td_line_range *range)
{
	struct reader *reader = context;
	const struct td_diff_code *code = reader->code;
	const char *file = range->file;
	uint32_t line = range->line;
	size_t level = 0;
	for (; !file ||
	       !td_diff_scope_has_frame(code->scope, code->trace, reader->module, file, NULL);
	     level++) {
		if (level == range->inline_count)
			return NULL;
		file = range->inlines[level].call_file;
		line = range->inlines[level].call_line;
	}
	uint32_t number = td_functions_find(reader->functions, range->start).function;
	uint64_t function = td_key_of(td_functions_name(reader->functions, number));
	bool is_inlined = level < range->inline_count;
	return td_vec_push(
		reader->outline,
		(struct td_outline_row){
			.file = td_key_of(file),
			.function = function,
			.source_function =
				is_inlined ? td_key_of(range->inlines[level].function) : function,
			.line = line,
			.size = is_inlined ? 0 : (uint32_t)(range->end - range->start) });
}

static struct td_error *read_module(struct reader *reader)
{
	struct td_trace *trace = reader->code->trace;
	TD_TRY(td_codemap_functions(&trace->source.code, reader->module, &reader->functions));
	TD_AUTO_VEC TD_VEC(struct td_address_range) wanted = { 0 };
	uint64_t seen_to = 0;
	td_index_each (row, &trace->db,
		       "SELECT start + size - 1 FROM lines WHERE module = ? ORDER BY start",
		       reader->module) {
		uint64_t address = td_index_address_key(td_index_u64(&row, 0));
		if (address < seen_to)
			continue;
		struct td_function_range range = td_functions_find(reader->functions, address);
		seen_to = range.end;
		if (td_diff_code_function(reader->code, reader->module,
					  td_functions_entry(reader->functions, range.function)))
			TD_TRY(td_vec_push(&wanted,
					   (struct td_address_range){ range.start, range.end }));
	}
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_codemap_visit_lines(
		&trace->source.code.modules.items[reader->module], wanted.items, wanted.count,
		&(struct td_line_visitor){ add_row, reader,
					   .supplements = trace->source.code.supplements });
	// The trace has a warning about damaged DWARF already.
	return err && err->code == TD_INVALID ? NULL : TD_TAKE(err);
}

static int compare_rows(const void *a, const void *b)
{
	const struct td_outline_row *x = a, *y = b;
	if (x->file != y->file)
		return TD_COMPARE(x->file, y->file);
	return TD_COMPARE(x->line, y->line) ?: TD_COMPARE(x->source_function, y->source_function);
}

struct td_error *td_outline_read(const struct td_diff_code *code, struct td_outline *outline)
{
	for (struct reader reader = { code, outline }; reader.module < code->modules.count;
	     reader.module++) {
		if (code->modules.items[reader.module].way == TD_DIFF_BY_LINE)
			TD_TRY(read_module(&reader));
	}
	td_vec_sort(outline, compare_rows);
	return NULL;
}
