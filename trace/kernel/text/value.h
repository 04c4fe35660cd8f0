// The values that a print format works on, and how they are read from a record.
#pragma once

#include <string.h>

#include "base/file.h"
#include "trace/kernel/text/format_fields.h"
#include "trace/kernel/text/origin.h"

struct td_node;

enum td_value_kind {
	TD_VALUE_FAULT,	  // outside the record, a division by zero, or the wrong kind of operand
	TD_VALUE_UNKNOWN, // depends on a name that only the running kernel knew
	TD_VALUE_NUMBER,
	TD_VALUE_BYTES,	 // an array or a string
	TD_VALUE_HELPER, // a call such as __print_flags(), which runs when it is printed
};

struct td_c_type {
	uint8_t size; // or 0 if unknown
	bool is_signed;
};

struct td_value {
	enum td_value_kind kind;
	struct td_c_type type; // of a number, or of an array's items
	uint32_t item_size;    // for a pointer, the size of what it points to
	uint64_t number;       // extended to 64 bits as its type says
	struct td_bytes bytes;
	const struct td_node *helper;
};

// One event's bytes, and the kernel that wrote them.
struct td_print_scope {
	const struct td_origin *origin;
	struct td_bytes record;
};

// Cuts the number to the type's size.
struct td_value td_value_number(uint64_t number, struct td_c_type type);
// `size` is from 1 to 8.
uint64_t td_read_number(const struct td_origin *origin, const uint8_t *data, size_t size);
// A fault if `field` is NULL, or reaches outside the record.
struct td_value td_value_of_field(const struct td_print_scope *scope,
				  const struct td_format_field *field);
// A fault outside the array.
struct td_value td_value_item(const struct td_origin *origin, const struct td_value *array,
			      uint64_t index);

// What precedes the first NUL.
static inline struct td_bytes td_string_in(struct td_bytes bytes)
{
	return (struct td_bytes){ bytes.data, strnlen((const char *)bytes.data, bytes.size) };
}
