// From what workers report to what the catalog keeps.
#pragma once

#include "store/model/record.h"
#include "store/worker/protocol/facts.h"

// Sets what an upload tells of its trace. A name that the record has already is kept.
TD_MUST_USE struct td_error *td_describe_upload(const struct td_upload_facts *facts,
						struct td_trace_record *record);

// Gives [{"code", "detail"}]: those of `earlier_json`, which has that form or is NULL, and then
// those of `warnings` that it lacks.
TD_MUST_USE struct td_error *td_describe_warnings(const char *earlier_json,
						  const struct td_warnings *warnings, char **ret);
