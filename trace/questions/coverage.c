// Lines and functions with their counts, as an lcov tracefile: see geninfo(1).
#include <inttypes.h>

#include "trace/questions/query.h"
#include "trace/replay/places.h"
#include "trace/replay/totals.h"

// A line, or a function and the line that declares it.
struct item {
	const char *file;
	const char *function; // NULL for a line
	uint32_t line;
	uint64_t count;
};

// A TD_VEC.
struct items {
	struct item *items;
	size_t count, capacity;
};

static struct td_error *read_lines(const struct td_profile_filter *filter, struct items *items)
{
	TD_AUTO_VEC TD_VEC(struct td_covered_line) lines = { 0 };
	TD_TRY(td_trace_read_array(filter->trace, "covered lines", &lines));
	td_vec_each (line, &lines) {
		struct item item = { .line = line->line, .count = line->count };
		TD_TRY(td_place_file(filter->trace, line->file, &item.file));
		if (item.file && td_profile_filter_has_module(filter, (uint32_t)line->module))
			TD_TRY(td_vec_push(items, item));
	}
	return NULL;
}

static uint64_t count_calls(const struct td_totals *totals,
			    const struct td_covered_function *function)
{
	struct td_profile_row key = { .module = (uint32_t)function->module,
				      .entry = function->entry };
	const struct td_profile_row *row = totals->count ?
						   bsearch(&key, totals->items, totals->count,
							   sizeof(key), td_totals_compare) :
						   NULL;
	// One that ran without a call was called before the trace began.
	return row ? TD_MAX(row->calls, (uint64_t)1) : 0;
}

static struct td_error *read_functions(const struct td_profile_filter *filter, struct items *items)
{
	struct td_trace *trace = filter->trace;
	TD_AUTO_VEC struct td_totals totals = { 0 };
	TD_AUTO_VEC TD_VEC(struct td_covered_function) functions = { 0 };
	TD_TRY(td_totals_read(filter, &totals));
	TD_TRY(td_trace_read_array(trace, "covered functions", &functions));
	td_vec_each (function, &functions) {
		if (!td_profile_filter_has_module(filter, (uint32_t)function->module))
			continue;
		struct td_place place;
		TD_TRY(td_place_find(trace, (uint32_t)function->module, function->entry, &place));
		struct item item = { NULL, place.function, function->line,
				     count_calls(&totals, function) };
		TD_TRY(td_place_file(trace, function->file, &item.file));
		if (item.file && item.function)
			TD_TRY(td_vec_push(items, item));
	}
	return NULL;
}

// In a file, functions come first, by name.
static int compare_items(const void *a, const void *b)
{
	const struct item *x = a, *y = b;
	if (x->file != y->file)
		return strcmp(x->file, y->file);
	int order = x->function && y->function ? strcmp(x->function, y->function) :
						 TD_COMPARE(!x->function, !y->function);
	return order ?: TD_COMPARE(x->line, y->line);
}

// Sums the copies that several modules, or a compiler's clones, make of one item.
static void sort_and_merge(struct items *items)
{
	td_vec_sort(items, compare_items);
	size_t kept = 0;
	td_vec_each (item, items) {
		if (kept && compare_items(&items->items[kept - 1], item) == 0)
			items->items[kept - 1].count += item->count;
		else
			items->items[kept++] = *item;
	}
	items->count = kept;
}

// lcov ends a name at a comma, and takes namesakes in a file, such as overloads, for one function.
static struct td_error *write_function(const struct item *item, bool has_namesake,
				       struct td_writer *out)
{
	TD_AUTO_WRITER struct td_writer name = { 0 };
	td_write_printable(&name, item->function);
	if (has_namesake)
		td_writef(&name, ":%u", item->line);
	TD_TRY(td_writer_finish(&name));
	for (char *comma = name.data; (comma = strchr(comma, ','));)
		*comma = ';';
	td_writef(out, "FN:%u,%s\nFNDA:%" PRIu64 ",%s\n", item->line, name.data, item->count,
		  name.data);
	return NULL;
}

static struct td_error *write_functions(const struct item *items, size_t count,
					struct td_writer *out)
{
	size_t hit = 0;
	for (size_t i = 0; i < count; i++) {
		const char *name = items[i].function;
		bool has_namesake = (i && strcmp(items[i - 1].function, name) == 0) ||
				    (i + 1 < count && strcmp(items[i + 1].function, name) == 0);
		TD_TRY(write_function(&items[i], has_namesake, out));
		hit += items[i].count > 0;
	}
	td_writef(out, "FNF:%zu\nFNH:%zu\n", count, hit);
	return NULL;
}

static struct td_error *write_file(const struct item *items, size_t count, struct td_writer *out)
{
	size_t functions = 0, hit = 0;
	while (functions < count && items[functions].function)
		functions++;
	td_write_text(out, "TN:\nSF:");
	td_write_printable(out, items->file);
	td_write_char(out, '\n');
	TD_TRY(write_functions(items, functions, out));
	for (size_t i = functions; i < count; i++) {
		td_writef(out, "DA:%u,%" PRIu64 "\n", items[i].line, items[i].count);
		hit += items[i].count > 0;
	}
	td_writef(out, "LF:%zu\nLH:%zu\nend_of_record\n", count - functions, hit);
	return NULL;
}

static struct td_error *answer_coverage(const struct td_query *query)
{
	struct td_profile_filter filter;
	TD_TRY(td_profile_filter_read(query, &filter));
	TD_AUTO_VEC struct items all = { 0 };
	TD_TRY(read_lines(&filter, &all));
	TD_TRY(read_functions(&filter, &all));
	sort_and_merge(&all);
	const char *caveat = td_omissions_caveat(query->trace->omissions);
	if (caveat && all.count)
		td_writef(query->out, "# %s\n", caveat);
	for (size_t from = 0, to = 0; from < all.count && !query->out->error; from = to) {
		while (to < all.count && all.items[to].file == all.items[from].file)
			to++;
		TD_TRY(write_file(&all.items[from], to - from, query->out));
	}
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "module", TD_STRING },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_coverage_question = {
	.path = "/v1/traces/{id}/coverage",
	.parameters = parameters,
	.formats = TD_CHOICES("lcov"),
	.on_pt = answer_coverage,
};
