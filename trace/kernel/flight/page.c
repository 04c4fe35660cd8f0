#include "trace/kernel/flight/page.h"

// See include/linux/ring_buffer.h. Types 1 to 28 give the length of an event in words.
enum { TYPE_LONG = 0, TYPE_PADDING = 29, TYPE_TIME_EXTEND, TYPE_TIME_STAMP };

#define DELTA_BITS 27
#define STAMP_BITS 59
#define MISSED_EVENTS (1u << 31)
#define MISSED_STORED (1u << 30)
#define COMMON_FIELD_BYTES 8

struct td_page_reader td_page_open(struct td_bytes page, unsigned long_size, bool is_big_endian)
{
	uint32_t start = 8 + long_size;
	uint32_t commit = (uint32_t)td_load(page.data + 8, long_size, is_big_endian);
	uint32_t end = start + (commit & (MISSED_STORED - 1));
	struct td_page_reader reader = {
		.data = page.data,
		.offset = start,
		.end = end <= page.size ? end : start,
		.time = td_load(page.data, 8, is_big_endian),
		.is_big_endian = is_big_endian,
		.is_damaged = end > page.size,
	};
	if (reader.is_damaged || !(commit & MISSED_EVENTS))
		return reader;
	bool has_count = commit & MISSED_STORED && end + long_size <= page.size;
	reader.lost =
		has_count ? td_load(page.data + end, long_size, is_big_endian) : TD_LOST_UNKNOWN;
	return reader;
}

static uint32_t word_at(const struct td_page_reader *page, uint32_t offset)
{
	return (uint32_t)td_load(page->data + offset, 4, page->is_big_endian);
}

static bool stop(struct td_page_reader *page, bool is_damaged)
{
	page->offset = page->end;
	page->is_damaged |= is_damaged;
	return false;
}

// A stamp lacks the top bits, which are those of the time before it.
static uint64_t absolute_time(uint64_t before, uint64_t stamp)
{
	uint64_t top = before >> STAMP_BITS << STAMP_BITS;
	stamp |= top;
	return top && stamp < before ? stamp + (UINT64_C(1) << STAMP_BITS) : stamp;
}

bool td_page_next(struct td_page_reader *page, struct td_bytes *ret)
{
	while (page->offset < page->end) {
		uint32_t at = page->offset, left = page->end - at;
		if (left < 4)
			return stop(page, true);
		uint32_t header = word_at(page, at);
		uint32_t type = page->is_big_endian ? header >> DELTA_BITS : header & 31;
		uint64_t delta = page->is_big_endian ? header & ((1u << DELTA_BITS) - 1) :
						       header >> (32 - DELTA_BITS);
		if (type == TYPE_PADDING && !delta)
			return stop(page, false);
		if (left < 8)
			return stop(page, true);
		uint64_t word = word_at(page, at + 4);
		if (type > TYPE_PADDING) {
			delta |= word << DELTA_BITS;
			page->time = type == TYPE_TIME_STAMP ? absolute_time(page->time, delta) :
							       page->time + delta;
			page->offset += 8;
			continue;
		}
		uint64_t size = 4 + (type == TYPE_LONG || type == TYPE_PADDING ? word : 4 * type);
		size = (size + 3) & ~UINT64_C(3);
		uint32_t header_size = type == TYPE_LONG ? 8 : 4;
		if (size > left)
			return stop(page, true);
		page->offset += (uint32_t)size;
		// As in the kernel's own reader, a discarded event's delta does not count.
		if (type == TYPE_PADDING)
			continue;
		if (size < header_size + COMMON_FIELD_BYTES)
			return stop(page, true);
		page->time += delta;
		*ret = (struct td_bytes){ page->data + at + header_size, size - header_size };
		return true;
	}
	return false;
}
