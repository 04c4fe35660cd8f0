// A failure as lists show it, and its signature as a parameter.
#pragma once

#include "base/json.h"
#include "base/json_get.h"
#include "trace/compare/findings.h"

void td_json_finding_members(struct td_json *json, const struct td_finding *finding);

// Reads the parameter "signature". Leaves `ret` as it is without one.
TD_MUST_USE struct td_error *td_read_signature(struct json_object *args, uint64_t *ret);
