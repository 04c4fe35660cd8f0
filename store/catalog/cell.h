// Reads back the compact JSON that the catalog wrote into a cell with base/json.h, and no other.
//
// Every row of a list has several such texts, and json-c's trees would slow lists down. After the
// first surprise or failure, calls give false, NULL or 0.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct td_cell {
	const char *at;
	bool is_damaged;
	struct td_error *error; // the caller takes it
};

// Takes `err` over, and returns whether it is NULL.
bool td_cell_ok(struct td_cell *in, struct td_error *err);

// Each steps over it, if it comes next. A key goes with its quotes and its colon.
bool td_cell_take(struct td_cell *in, const char *literal);
bool td_cell_key(struct td_cell *in, const char *key);
// The same, but its absence is damage.
bool td_cell_expect(struct td_cell *in, const char *literal);

// The caller frees it.
char *td_cell_string(struct td_cell *in);
uint64_t td_cell_number(struct td_cell *in, uint64_t max);
int td_cell_int(struct td_cell *in);
bool td_cell_bool(struct td_cell *in);

// Runs its body for each item or member between the brackets.
#define td_cell_each(in, open, close)                                                  \
	for (bool more_ = td_cell_expect(in, open) && !td_cell_take(in, close); more_; \
	     more_ = !td_cell_take(in, close) && td_cell_expect(in, ","))
