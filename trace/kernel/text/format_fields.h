// The fields that an event's format file declares.
#pragma once

#include "base/vec.h"
#include "trace/kernel/flight/flight.h"

#define TD_PRINT_FORMAT_TITLE "\nprint fmt:"

enum td_field_layout {
	TD_FIELD_SCALAR,
	TD_FIELD_ARRAY,
	TD_FIELD_DATA_LOC, // holds an array's size, and its offset from the record's start
	TD_FIELD_REL_LOC,  // likewise, but from the field's end
};

struct td_format_field {
	const char *name;
	const char *type; // of an array, that of its items
	enum td_field_layout layout;
	uint32_t offset, size;
	uint32_t item_size; // of an array; 0 if the format does not tell
	bool is_signed;
};

struct td_format_fields {
	TD_VEC(struct td_format_field) common, own; // those of every event, and the rest
	char text[];				    // holds the names and types
};

// Gives NULL for a damaged format.
TD_MUST_USE struct td_error *td_format_fields_parse(const char *format, uint8_t long_size,
						    struct td_format_fields **ret);
// Takes NULL too.
void td_format_fields_free(struct td_format_fields *fields);
TD_DEFINE_CLEANUP(struct td_format_fields, td_format_fields_free)

// NULL if there is no such field, or `fields` is NULL.
const struct td_format_field *td_format_fields_find(const struct td_format_fields *fields,
						    const char *name);
