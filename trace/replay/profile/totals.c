#include "trace/replay/profile/totals.h"

#include "base/text.h"

struct td_error *td_profile_filter_check(const struct td_profile_filter *filter)
{
	if (!filter->module)
		return NULL;
	for (uint32_t i = 0; i < filter->trace->bundle.modules.count; i++) {
		if (td_profile_filter_has_module(filter, i))
			return NULL;
	}
	return td_error_new(TD_NOT_FOUND,
			    "the trace has no module \"%.200s\"; its /modules lists their names",
			    filter->module);
}

bool td_profile_filter_has_module(const struct td_profile_filter *filter, uint32_t module)
{
	const char *path = filter->trace->bundle.modules.items[module].system_path;
	return !filter->module || td_text_equal(filter->module, td_base_name(path));
}

bool td_profile_filter_has_row(const struct td_profile_filter *filter,
			       const struct td_profile_row *row)
{
	return (filter->thread == TD_NONE || filter->thread == row->thread) &&
	       td_profile_filter_has_module(filter, row->module);
}

int td_totals_compare(const void *a, const void *b)
{
	const struct td_profile_row *x = a, *y = b;
	return TD_COMPARE(x->module, y->module) ?: TD_COMPARE(x->entry, y->entry);
}

static int by_function_then_self(const void *a, const void *b)
{
	const struct td_profile_row *x = a, *y = b;
	return td_totals_compare(a, b)					      ?:
		       TD_COMPARE(y->self_instructions, x->self_instructions) ?:
		       TD_COMPARE(x->thread, y->thread);
}

struct td_error *td_totals_read(const struct td_profile_filter *filter, struct td_totals *totals)
{
	TD_TRY(td_trace_read_array(filter->trace, "profile", totals));
	td_vec_sort(totals, by_function_then_self);
	size_t kept = 0;
	td_vec_each (row, totals) {
		if (!td_profile_filter_has_row(filter, row))
			continue;
		if (!kept || td_totals_compare(&totals->items[kept - 1], row)) {
			totals->items[kept++] = *row;
			continue;
		}
		struct td_profile_row *sum = &totals->items[kept - 1];
		sum->calls += row->calls;
		sum->self_instructions += row->self_instructions;
		sum->total_instructions += row->total_instructions;
	}
	totals->count = kept;
	return NULL;
}

static int by_self(const void *a, const void *b)
{
	const struct td_profile_row *x = a, *y = b;
	return TD_COMPARE(y->self_instructions, x->self_instructions) ?: td_totals_compare(a, b);
}

static int by_total(const void *a, const void *b)
{
	const struct td_profile_row *x = a, *y = b;
	return TD_COMPARE(y->total_instructions, x->total_instructions) ?: by_self(a, b);
}

static int by_calls(const void *a, const void *b)
{
	const struct td_profile_row *x = a, *y = b;
	return TD_COMPARE(y->calls, x->calls) ?: by_self(a, b);
}

void td_totals_sort(struct td_totals *totals, enum td_totals_order order)
{
	static int (*const comparisons[])(const void *, const void *) = {
		[TD_BY_SELF] = by_self,
		[TD_BY_TOTAL] = by_total,
		[TD_BY_CALLS] = by_calls,
	};
	td_vec_sort(totals, comparisons[order]);
}

uint64_t td_totals_instructions(const struct td_totals *totals)
{
	uint64_t instructions = 0;
	td_vec_each (row, totals)
		instructions += row->self_instructions;
	return instructions;
}
