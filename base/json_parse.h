// Parsing with json-c, at a cost that is known beforehand.
#pragma once

#include "base/error.h"
#include "base/json_get.h"

#define TD_JSON_MAX_DEPTH 128

// Upper bounds on what a text holds, even if it is no JSON.
struct td_json_counts {
	size_t containers; // objects and arrays
	size_t values;	   // of any type
	size_t members;	   // values that have a key
};

// Allocates nothing. json-c takes 800 bytes for "{}", so ask this before parsing a user's text.
struct td_json_counts td_json_count(const char *text);

struct td_json_parsed {
	struct json_object *value; // the caller puts it; NULL for null, and with a `problem`
	const char *problem;	   // a static text that says why it is no JSON, or NULL
	size_t end;		   // the offset at which parsing stopped
};

// `flags` are json_tokener's. Fails for lack of memory alone, which is never a `problem`.
TD_MUST_USE struct td_error *td_json_parse(const char *text, int flags, struct td_json_parsed *ret);

// For a text that tracedepot wrote. Gives NULL if it is no JSON.
TD_MUST_USE struct td_error *td_json_parse_own(const char *text, struct json_object **ret);
