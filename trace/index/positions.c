#include "trace/index/positions.h"

#include "base/writer.h"
#include "trace/index/backlog.h"
#include "trace/index/coverage.h"

#define LINES_AT_ONCE 256

// A block that ran, at the file's own addresses.
struct ran {
	uint32_t module;
	struct td_address_range range;
	uint64_t hits;
};

// A TD_VEC of ranges that rise and do not overlap.
struct ranges {
	struct td_address_range *items;
	size_t count, capacity;
};

struct writer {
	struct td_index_db *db;
	uint32_t module;
	struct td_names files, inlinings; // an id is a number in these, plus 1
	uint32_t last_file;
	struct td_writer key;
	struct td_names *inlined;
	struct ranges ran; // in the module
	struct td_coverage coverage;
	struct td_backlog lines;
	size_t line_count;
};

static void writer_deinit(struct writer *writer)
{
	td_names_deinit(&writer->files);
	td_names_deinit(&writer->inlinings);
	td_writer_deinit(&writer->key);
	td_vec_free(&writer->ran);
	td_coverage_deinit(&writer->coverage);
	td_backlog_deinit(&writer->lines);
}

static struct td_error *intern_file(struct writer *writer, const char *path, uint32_t *ret)
{
	*ret = 0;
	if (!path)
		return NULL;
	*ret = writer->last_file;
	if (*ret && strcmp(writer->files.list.items[*ret - 1], path) == 0)
		return NULL;
	size_t known = writer->files.list.count;
	TD_TRY(td_names_intern(&writer->files, path, ret));
	if ((*ret)++ == known) {
		struct td_index_row row =
			td_index_prepare(writer->db, "INSERT INTO files VALUES (?, ?)", *ret);
		td_index_bind_text(&row, path);
		td_index_finish(&row);
	}
	writer->last_file = *ret;
	return NULL;
}

// Replaces *id, the level that `frame` was inlined into, with that of `frame`.
static struct td_error *intern_inlining(struct writer *writer, const struct td_inline_frame *frame,
					uint32_t *id)
{
	uint32_t parent = *id, file = 0;
	TD_TRY(intern_file(writer, frame->call_file, &file));
	const uint32_t numbers[] = { parent, file, frame->call_line };
	writer->key.size = 0;
	for (size_t i = 0; i < TD_COUNT(numbers); i++) {
		td_write_decimal(&writer->key, numbers[i]);
		td_write_char(&writer->key, ' ');
	}
	td_write_text(&writer->key, frame->function ?: "");
	TD_TRY(td_writer_finish(&writer->key));

	size_t known = writer->inlinings.list.count;
	TD_TRY(td_names_intern(&writer->inlinings, writer->key.data, id));
	if ((*id)++ == known) {
		struct td_index_row row =
			td_index_prepare(writer->db, "INSERT INTO inlinings VALUES (?, ?, ?, ?, ?)",
					 *id, parent, file, frame->call_line);
		td_index_bind_text(&row, frame->function);
		td_index_finish(&row);
	}
	return NULL;
}

static struct td_error *add_range(struct ranges *ranges, struct td_address_range range)
{
	if (!ranges->count || range.start > td_vec_last(ranges)->end)
		return td_vec_push(ranges, range);
	struct td_address_range *last = td_vec_last(ranges);
	last->end = TD_MAX(last->end, range.end);
	return NULL;
}

static int compare_overlap(const void *key, const void *item)
{
	const struct td_line_range *range = key;
	const struct td_address_range *ran = item;
	return range->end <= ran->start ? -1 : range->start >= ran->end;
}

static struct td_error *note_inlined(struct writer *writer, const struct td_line_range *range)
{
	if (!range->inline_count || !bsearch(range, writer->ran.items, writer->ran.count,
					     td_vec_item_size(&writer->ran), compare_overlap))
		return NULL;
	for (size_t i = 0; i < range->inline_count; i++)
		if (range->inlines[i].function)
			TD_TRY(td_names_intern(writer->inlined, range->inlines[i].function,
					       &(uint32_t){ 0 }));
	return NULL;
}

static struct td_error *write_range(void *context, const struct td_line_range *range)
{
	struct writer *writer = context;
	uint32_t file = 0, inlining = 0;
	TD_TRY(note_inlined(writer, range));
	TD_TRY(intern_file(writer, range->file, &file));
	for (size_t i = range->inline_count; i--;)
		TD_TRY(intern_inlining(writer, &range->inlines[i], &inlining));
	td_backlog_add(&writer->lines, "INSERT OR IGNORE INTO lines", writer->module,
		       td_index_address_key(range->start), range->end - range->start, file,
		       range->line, inlining);
	TD_TRY(td_coverage_count(&writer->coverage, range, file, inlining));
	return ++writer->line_count % LINES_AT_ONCE ? NULL :
						      td_backlog_write(&writer->lines, writer->db);
}

static struct td_error *note_function(void *context, const struct td_source_point *point)
{
	struct writer *writer = context;
	uint32_t file = 0;
	TD_TRY(intern_file(writer, point->file, &file));
	return td_coverage_add_function(&writer->coverage, point->address, file, point->line);
}

static struct td_error *note_line(void *context, const struct td_source_point *point)
{
	struct writer *writer = context;
	uint32_t file = 0;
	TD_TRY(intern_file(writer, point->file, &file));
	return td_coverage_add_line(&writer->coverage, point->address, file, point->line);
}

// `ran` is sorted, and all of one module.
static struct td_error *write_module(struct writer *writer, const struct td_source *source,
				     const struct ran *ran, size_t count,
				     struct td_warnings *warnings)
{
	const struct td_codemap_module *module = &source->code.modules.items[ran->module];
	td_coverage_begin(&writer->coverage, ran->module, module->functions);
	TD_AUTO_VEC struct ranges wanted = { 0 };
	writer->ran.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct td_address_range range = ran[i].range;
		TD_TRY(td_coverage_add_block(&writer->coverage, range, ran[i].hits));
		TD_TRY(add_range(&writer->ran, range));
		// The byte before belongs to the call that a return came back from. That call may
		// have run before the trace began. The byte after may be where a fault came.
		range.start -= range.start > 0;
		range.end++;
		TD_TRY(add_range(&wanted, range));
	}
	td_coverage_sum_blocks(&writer->coverage);
	writer->module = ran->module;
	const char *path = source->bundle->modules.items[ran->module].system_path;
	struct td_supplements *supplements = source->code.supplements;
	const struct td_line_visitor visitor = { .range = write_range,
						 .context = writer,
						 .function = note_function,
						 .line = note_line,
						 .supplements = supplements };
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_codemap_visit_lines(module, wanted.items, wanted.count, &visitor);
	TD_AUTO_FREE char *missed = TD_TAKE(supplements->missed);
	if (missed)
		TD_TRY(td_warn(
			warnings, "missing-debug-file",
			"%s keeps part of its DWARF in other files, such as %s, which is missing, so inlined functions lack their frames or names; send each to POST /v1/modules",
			path, missed));
	if (!err || (err->code != TD_INVALID && err->code != TD_TOO_LARGE))
		return TD_TAKE(err);
	return td_warn(warnings, "unreadable-debug-info",
		       "%s has functions, but may lack source lines: %s", path, err->message);
}

static int compare_ran(const void *a, const void *b)
{
	const struct ran *x = a, *y = b;
	return TD_COMPARE(x->module, y->module) ?: TD_COMPARE(x->range.start, y->range.start);
}

struct td_error *td_positions_write(struct td_index_db *db, const struct td_source *source,
				    const struct td_block_counts *counts, struct td_names *inlined,
				    struct td_warnings *warnings)
{
	TD_AUTO_VEC TD_VEC(struct ran) ran = { 0 };
	td_vec_each (block, &counts->ran) {
		const struct td_region *region = &source->code.regions.items[block->region];
		uint64_t start = block->address - region->bias;
		struct td_address_range range = { start, start + block->size };
		if (td_dwarf_of(&source->code.modules.items[region->module]))
			TD_TRY(td_vec_push(&ran,
					   (struct ran){ region->module, range, block->hits }));
	}
	td_vec_sort(&ran, compare_ran);

	TD_CLEANUP(writer_deinit) struct writer writer = { .db = db, .inlined = inlined };
	for (size_t from = 0, to = 0; from < ran.count; from = to) {
		while (to < ran.count && ran.items[to].module == ran.items[from].module)
			to++;
		TD_TRY(write_module(&writer, source, &ran.items[from], to - from, warnings));
	}
	td_coverage_write(&writer.coverage, db);
	return td_backlog_write(&writer.lines, db);
}
