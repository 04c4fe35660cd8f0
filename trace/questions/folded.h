// Call paths as flame-graph tools read them: "main;parse;next_token 1200" on each line.
#pragma once

#include "base/writer.h"
#include "trace/replay/profile/totals.h"

// A path is selected by its innermost function. Paths that read alike make one line.
TD_MUST_USE struct td_error *td_folded_write(const struct td_profile_filter *filter,
					     struct td_writer *out);
