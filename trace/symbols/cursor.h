// Reads the little-endian values that DWARF and unwind tables are made of.
//
// A read past the end gives zero or an empty string, and sets `failed`: check once, afterwards.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/file.h"

struct td_cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline size_t td_cursor_left(const struct td_cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

// Steps over the next `size` bytes, and returns a cursor for them.
static inline struct td_cursor td_cursor_take(struct td_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;
	cursor->failed |= size > td_cursor_left(cursor);
	cursor->at = cursor->failed ? cursor->end : start + size;
	return (struct td_cursor){ cursor->failed ? cursor->end : start, cursor->at,
				   cursor->failed };
}

static inline struct td_cursor td_cursor_at(struct td_bytes bytes, uint64_t offset)
{
	if (offset >= bytes.size)
		return (struct td_cursor){ .failed = true };
	return (struct td_cursor){ bytes.data + offset, bytes.data + bytes.size };
}

static inline uint64_t td_cursor_unsigned(struct td_cursor *cursor, size_t size)
{
	struct td_cursor field = td_cursor_take(cursor, size);
	uint64_t value = 0;
	while (field.end != field.at)
		value = value << 8 | *--field.end;
	return value;
}

static inline uint8_t td_cursor_byte(struct td_cursor *cursor)
{
	return (uint8_t)td_cursor_unsigned(cursor, 1);
}

// A signed value comes in two's complement.
static inline uint64_t td_cursor_leb128(struct td_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;
	do {
		byte = td_cursor_byte(cursor);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
}

static inline const char *td_cursor_string(struct td_cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	size_t left = td_cursor_left(cursor);
	return td_cursor_take(cursor, (left ? strnlen(text, left) : 0) + 1).failed ? "" : text;
}
