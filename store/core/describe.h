// From what workers report to what the catalog keeps.
#pragma once

#include "store/model/baseline.h"
#include "store/worker/protocol/facts.h"

// Sets what an upload tells of its trace. A name that the record has already is kept.
TD_MUST_USE struct td_error *td_describe_upload(const struct td_upload_facts *facts,
						struct td_trace_record *record);

// Sets what the upload of that run would tell of its test. The record starts empty.
TD_MUST_USE struct td_error *td_describe_test_run(const struct td_test_run *run,
						  struct td_trace_record *record);

// Gives all of `earlier`, and then those of `warnings` that it lacks. `ret` starts empty, and is
// the caller's to free in any case.
TD_MUST_USE struct td_error *td_describe_warnings(const struct td_warnings *earlier,
						  const struct td_warnings *warnings,
						  struct td_warnings *ret);
