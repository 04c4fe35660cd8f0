// trace.json, as the repository keeps it: LLDB's schema, with file keys in place of paths.
#pragma once

#include "base/writer.h"
#include "trace/bundle/bundle.h"

void td_description_write_stored(const struct td_bundle *bundle, struct td_writer *out);

// Gives back the bundle that was written, with its modules in the same order.
TD_MUST_USE struct td_error *td_description_read_stored(struct td_bytes text,
							struct td_bundle *ret);
