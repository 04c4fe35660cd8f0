// Query parameters: a typed table for each route, and the checks against it.
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/json_get.h"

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

// Checks one `name=value` of a query, both still percent-encoded, and adds it to the object
// `args`. `value` is NULL if there was no '='. An empty string counts as not given, as forms send
// it. `table` may be NULL. Fails with TD_BAD_ARGUMENT.
TD_MUST_USE struct td_error *td_parameter_add(const struct td_parameter *table, const char *name,
					      const char *value, struct json_object *args);

// Decodes `length` percent-encoded bytes to a new string. Refuses NUL and what is not UTF-8.
TD_MUST_USE struct td_error *td_percent_decode(const char *text, size_t length, char **ret);

// Takes `value`, which is NULL if its allocation failed.
TD_MUST_USE struct td_error *td_args_set(struct json_object *args, const char *name,
					 struct json_object *value);

// Writes the table as an array, in the vocabulary of JSON Schema.
void td_parameters_describe(const struct td_parameter *table, struct td_json *json,
			    const char *key);
