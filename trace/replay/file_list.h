// The source files that a run has code of, by their base names.
#pragma once

#include "trace/replay/trace.h"

#define TD_SKETCH_BINS 64

struct td_listed_file {
	const char *path; // as in td_place.file
	const char *name; // its last part
	bool is_sketched;
	// Of the lines of code whose hashes fall into each bin, the highest hash; 0 for none.
	uint32_t sketch[TD_SKETCH_BINS];
};

// A TD_VEC, in the order of the names.
struct td_file_list {
	struct td_listed_file *items;
	size_t count, capacity;
};

// The result lives as long as the trace.
TD_MUST_USE struct td_error *td_file_list_get(struct td_trace *trace, struct td_file_list **ret);

// Those that have the name, as a part of `list`.
struct td_file_list td_file_list_named(const struct td_file_list *list, const char *name);

// Fills in its sketch, unless it has one. That of a file that was not kept is all zeroes.
TD_MUST_USE struct td_error *td_listed_file_sketch(struct td_trace *trace,
						   struct td_listed_file *file);

// Estimates which share of all the lines of two sketched files both have.
double td_listed_files_likeness(const struct td_listed_file *a, const struct td_listed_file *b);

// A trace's cache. Accepts NULL.
void td_file_list_free(struct td_file_list *list);
