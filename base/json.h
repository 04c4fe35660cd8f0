// A streaming JSON writer.
//
// Every value takes a key: a literal that needs no escaping inside an object, NULL elsewhere.
// Failures stay in the td_writer.
#pragma once

#include <stdbool.h>

#include "base/writer.h"

struct td_json {
	struct td_writer *out;
	bool pretty; // indent by two spaces
	bool needs_comma;
	unsigned depth;
};

void td_json_begin_object(struct td_json *json, const char *key);
void td_json_begin_array(struct td_json *json, const char *key);
// A newline follows the end of a top-level value, so a series of them is NDJSON.
void td_json_end_object(struct td_json *json);
void td_json_end_array(struct td_json *json);

// Writes a key that comes from a user. Its value follows, with a NULL key.
void td_json_key(struct td_json *json, const char *text);

// NULL becomes null. Bytes that are not UTF-8 become U+FFFD.
void td_json_string(struct td_json *json, const char *key, const char *text);
void td_json_u64(struct td_json *json, const char *key, uint64_t value);
// null unless it is `known`.
void td_json_u64_if(struct td_json *json, const char *key, bool known, uint64_t value);
void td_json_i64(struct td_json *json, const char *key, int64_t value);
void td_json_double(struct td_json *json, const char *key, double value);
void td_json_bool(struct td_json *json, const char *key, bool value);
void td_json_null(struct td_json *json, const char *key);
// As a string: "0x401a2f".
void td_json_address(struct td_json *json, const char *key, uint64_t value);
// As a decimal string, for values that may pass 2^53.
void td_json_wide(struct td_json *json, const char *key, uint64_t value);
// `text` is JSON already.
void td_json_raw(struct td_json *json, const char *key, const char *text);
