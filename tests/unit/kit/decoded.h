// Decodes a collector's snapshot, as the repository would.
#pragma once

#include "base/json_get.h"
#include "tests/unit/kit/check.h"
#include "trace/bundle/bundle.h"

#define TD_AUTO_BUNDLE TD_CLEANUP(td_bundle_deinit)

// The reply to "instructions" for one thread, all on one page. The index is written to the working
// directory.
struct json_object *decode_thread(const struct td_bundle *bundle, uint64_t tid);

// The detail of the warning with this code, or NULL.
const char *find_warning(const struct td_bundle *bundle, const char *code);
