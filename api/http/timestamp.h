// Times of day in RFC 3339, and as milliseconds since 1970.
#pragma once

#include "base/json.h"

struct td_timestamp {
	char text[48];
};

// As "2025-01-31T09:30:00.125Z".
struct td_timestamp td_format_timestamp(int64_t time_ms);
// The same, or null for 0.
void td_json_timestamp(struct td_json *json, const char *key, int64_t time_ms);

// The zone is required. Returns false for other text, for a day that does not exist, and for a
// time outside the years 1970 to 9999.
bool td_parse_timestamp(const char *text, int64_t *ret_ms);
// The same, and false for a time that has come.
bool td_parse_future(const char *text, int64_t *ret_ms);
