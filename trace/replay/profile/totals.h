// The index's profile, summed over threads.
#pragma once

#include "trace/index/arrays.h"
#include "trace/replay/trace.h"

// Which threads and modules count.
struct td_profile_filter {
	struct td_trace *trace;
	uint32_t thread;    // or TD_NONE for all
	const char *module; // a base name, or NULL for all
};

// Refuses a module that the trace lacks.
TD_MUST_USE struct td_error *td_profile_filter_check(const struct td_profile_filter *filter);
bool td_profile_filter_has_module(const struct td_profile_filter *filter, uint32_t module);
bool td_profile_filter_has_row(const struct td_profile_filter *filter,
			       const struct td_profile_row *row);

// A TD_VEC.
struct td_totals {
	struct td_profile_row *items;
	size_t count, capacity;
};

// Gives one row for each function that ran, in the order of td_totals_compare(). Its `thread` is
// the one in which it ran most.
TD_MUST_USE struct td_error *td_totals_read(const struct td_profile_filter *filter,
					    struct td_totals *totals);
// By module, then by entry.
int td_totals_compare(const void *a, const void *b);

enum td_totals_order { TD_BY_SELF, TD_BY_TOTAL, TD_BY_CALLS };

// The greatest first.
void td_totals_sort(struct td_totals *totals, enum td_totals_order order);
uint64_t td_totals_instructions(const struct td_totals *totals);
