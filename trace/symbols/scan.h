// Reads the little-endian values that DWARF and unwind tables are made of.
//
// A read past the end gives zero or an empty string, and sets `failed`: check once, afterwards.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/file.h"

struct td_scan {
	const uint8_t *at, *end;
	bool failed;
};

static inline size_t td_scan_left(const struct td_scan *scan)
{
	return (size_t)(scan->end - scan->at);
}

// Steps over the next `size` bytes, and returns a scan for them.
static inline struct td_scan td_scan_take(struct td_scan *scan, uint64_t size)
{
	const uint8_t *start = scan->at;
	scan->failed |= size > td_scan_left(scan);
	scan->at = scan->failed ? scan->end : start + size;
	return (struct td_scan){ scan->failed ? scan->end : start, scan->at, scan->failed };
}

static inline struct td_scan td_scan_at(struct td_bytes bytes, uint64_t offset)
{
	if (offset >= bytes.size)
		return (struct td_scan){ .failed = true };
	return (struct td_scan){ bytes.data + offset, bytes.data + bytes.size };
}

static inline uint64_t td_scan_unsigned(struct td_scan *scan, size_t size)
{
	struct td_scan field = td_scan_take(scan, size);
	uint64_t value = 0;
	while (field.end != field.at)
		value = value << 8 | *--field.end;
	return value;
}

static inline uint8_t td_scan_byte(struct td_scan *scan)
{
	return (uint8_t)td_scan_unsigned(scan, 1);
}

// A signed value comes in two's complement.
static inline uint64_t td_scan_leb128(struct td_scan *scan, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;
	do {
		byte = td_scan_byte(scan);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline const char *td_scan_string(struct td_scan *scan)
{
	const char *text = (const char *)scan->at;
	size_t left = td_scan_left(scan);
	return td_scan_take(scan, (left ? strnlen(text, left) : 0) + 1).failed ? "" : text;
}
