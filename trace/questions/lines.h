// Source lines, as replies give them.
#pragma once

#include "base/json.h"
#include "trace/replay/outcome/lines.h"

// Writes an array of the visits.
void td_last_lines_write(const struct td_last_lines *lines, struct td_json *json, const char *key);
