// The body of a PATCH of a trace: a JSON merge patch (RFC 7396).
#pragma once

#include "api/http/parameter.h"
#include "store/model/record.h"

// All zeroes changes nothing.
struct td_parsed_patch {
	struct td_trace_patch patch;
	TD_VEC(struct td_tag) tags;
};

// Strings are borrowed from `body`. Fails with TD_BAD_ARGUMENT. Deinitialise even on failure.
TD_MUST_USE struct td_error *td_parsed_patch_read(struct td_parsed_patch *parsed,
						  struct json_object *body);
void td_parsed_patch_deinit(struct td_parsed_patch *parsed);
