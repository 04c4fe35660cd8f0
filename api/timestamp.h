// Times of day in RFC 3339, and as milliseconds since 1970.
#pragma once

#include "base/json.h"

// As "2025-01-31T09:30:00.125Z", or null for 0.
void td_json_timestamp(struct td_json *json, const char *key, int64_t time_ms);

// The zone is required. Returns false for other text, for a day that does not exist, and for a
// time outside the years 1970 to 9999.
bool td_parse_timestamp(const char *text, int64_t *ret_ms);
