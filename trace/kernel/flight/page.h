// One page of a ring buffer, read record by record.
//
// libtraceevent's kbuffer trusts a page's lengths, so a damaged one can send it out of bounds or
// round in circles. This reader checks them.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/file.h"

#define TD_MIN_PAGE_BYTES 64
#define TD_MAX_PAGE_BYTES (1 << 20)
#define TD_LOST_UNKNOWN UINT64_MAX // events were lost, and the page does not say how many

// An unsigned integer of 1, 2, 4 or 8 bytes.
static inline uint64_t td_load(const uint8_t *data, size_t size, bool is_big_endian)
{
	uint64_t value = 0;
	memcpy(&value, data, size);
	return is_big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

struct td_page_reader {
	const uint8_t *data; // borrowed
	uint32_t offset, end;
	uint64_t time; // of the last record
	uint64_t lost; // events, just before this page
	bool is_big_endian;
	bool is_damaged; // it ended early
};

struct td_page_reader td_page_open(struct td_bytes page, unsigned long_size, bool is_big_endian);

// The next record that holds an event, which has 8 bytes or more; false at the end.
bool td_page_next(struct td_page_reader *page, struct td_bytes *ret);
