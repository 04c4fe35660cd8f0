#pragma once

#include "base/json.h"
#include "trace/bundle/core/core.h"

// An object with those that are known, under GDB's names, as numbers in hex.
void td_json_registers(struct td_json *json, const char *key, const struct td_core_thread *thread);
