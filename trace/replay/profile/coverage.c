#include "trace/replay/profile/coverage.h"

#include "trace/replay/places.h"

// Of one file, unless that is NULL.
static struct td_error *read_lines(const struct td_profile_filter *filter, const char *file,
				   struct td_covered_code *items)
{
	TD_AUTO_VEC TD_VEC(struct td_covered_line) lines = { 0 };
	TD_TRY(td_trace_read_array(filter->trace, "covered lines", &lines));
	td_vec_each (line, &lines) {
		struct td_coverage_item item = { .line = line->line, .count = line->count };
		TD_TRY(td_place_file(filter->trace, line->file, &item.file));
		if (item.file && (!file || strcmp(item.file, file) == 0) &&
		    td_profile_filter_has_module(filter, (uint32_t)line->module))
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

static struct td_error *read_functions(const struct td_profile_filter *filter,
				       struct td_covered_code *items)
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
		struct td_coverage_item item = { .file = NULL,
						 .function = place.function,
						 .line = function->line,
						 .count = count_calls(&totals, function) };
		TD_TRY(td_place_file(trace, function->file, &item.file));
		if (item.file && item.function)
			TD_TRY(td_vec_push(items, item));
	}
	return NULL;
}

// In a file, functions come first, by name.
static int compare_items(const void *a, const void *b)
{
	const struct td_coverage_item *x = a, *y = b;
	if (x->file != y->file)
		return strcmp(x->file, y->file);
	int order = x->function && y->function ? strcmp(x->function, y->function) :
						 TD_COMPARE(!x->function, !y->function);
	return order ?: TD_COMPARE(x->line, y->line);
}

// Sums the copies that several modules, or a compiler's clones, make of one item.
static void sort_and_merge(struct td_covered_code *items)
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

struct td_error *td_coverage_read(const struct td_profile_filter *filter,
				  struct td_covered_code *coverage)
{
	TD_TRY(read_lines(filter, NULL, coverage));
	TD_TRY(read_functions(filter, coverage));
	sort_and_merge(coverage);
	return NULL;
}

struct td_error *td_coverage_read_file(struct td_trace *trace, const char *file,
				       struct td_covered_code *coverage)
{
	TD_TRY(read_lines(&(struct td_profile_filter){ trace, TD_NONE }, file, coverage));
	sort_and_merge(coverage);
	return NULL;
}
