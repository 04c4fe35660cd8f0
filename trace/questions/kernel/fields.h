// An event's fields as JSON, with the types that openapi.yaml gives under KernelEvent.
#pragma once

#include "base/json.h"
#include "trace/kernel/text/printer.h"

TD_MUST_USE struct td_error *td_json_fields(struct td_json *json, const char *key,
					    const struct td_printable *entry);
