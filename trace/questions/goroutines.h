// The layer of goroutines in a PT trace.
#pragma once

#include "base/json.h"
#include "trace/questions/query.h"

// Of any layer of a PT trace.
#define TD_DEFAULT_LAYER_RANGES 1000

// A page of such a layer. Its writer is given the first four, and fills in the rest.
struct td_layer_page {
	uint64_t pid; // or UINT64_MAX for all
	uint64_t first_id, last_id, limit;
	uint64_t rows;
	uint64_t next_id; // 0 if no row follows
	uint64_t ended;	  // goroutines that were left out for that
	bool is_cut;	  // see td_goroutines
};

// Writes the rows into an open array.
TD_MUST_USE struct td_error *td_write_goroutines(const struct td_query *query,
						 struct td_layer_page *page, struct td_json *json);
