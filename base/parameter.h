// The declaration of a named, typed parameter.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum td_parameter_type { TD_STRING, TD_INTEGER, TD_BOOLEAN, TD_ENUM };

// A table of these ends with a NULL name.
struct td_parameter {
	const char *name;
	enum td_parameter_type type;
	int64_t min, max;	    // of an integer
	const char *const *choices; // of an enum; ends with NULL
	bool repeated;		    // its values are gathered in an array
};

#define TD_CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

// The position of `text` among `choices`, or else that of the final NULL.
size_t td_choice_index(const char *const *choices, const char *text);

#define TD_MAX_PAGE_ITEMS 100000

// Two rows for a table of parameters.
// clang-format off
#define TD_PAGE_PARAMETERS { "limit", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS }, { "cursor", TD_STRING }
// clang-format on
