// Which functions ran in which traces.
//
// Each name has one number, given when it is first met, so those of one program lie together. A
// trace has a bitmap over these numbers, cut into pages, and a term for each page that is not
// empty. A page is text, with six bits in a character.
#pragma once

#include "store/catalog/sql.h"
#include "trace/index/build.h"

// Replaces the trace's set.
void td_catalog_set_functions(struct td_tx *tx, int64_t trace,
			      const struct td_index_summary *summary);
void td_catalog_clear_functions(struct td_tx *tx, int64_t trace);

// Where a function's bit is.
struct td_function_bit {
	int64_t page;
	size_t column;
	int mask;
};

// False if the name has no number, and so ran in no trace.
bool td_catalog_find_function(struct td_tx *tx, const char *name, struct td_function_bit *ret);

bool td_function_page_has(const char *page, size_t size, const struct td_function_bit *bit);
