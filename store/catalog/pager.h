// Keyset paging. A cursor is the key of a page's first row, so a page costs the same wherever it
// lies, and rows that come or go shift nothing.
#pragma once

#include "store/model/record.h"

struct td_pager {
	struct td_page *page;
	uint64_t cursor; // fit for SQL
	uint64_t rows;	 // to fetch: one more than fit, as that one tells of the next page
	uint64_t seen;
};

static inline struct td_pager td_pager_start(struct td_page *page)
{
	page->next_cursor = 0;
	return (struct td_pager){
		.page = page,
		.cursor = TD_MIN(page->cursor, INT64_MAX),
		.rows = TD_MIN(page->limit, INT64_MAX - 1) + 1,
	};
}

// False for the row that begins the next page.
static inline bool td_pager_takes(struct td_pager *pager, uint64_t key)
{
	if (++pager->seen < pager->rows)
		return true;
	pager->page->next_cursor = key;
	return false;
}
