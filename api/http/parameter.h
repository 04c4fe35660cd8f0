// Query parameters: a typed table for each route, and the checks against it.
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/json_get.h"
#include "base/parameter.h"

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
