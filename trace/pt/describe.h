// Marks in words.
#pragma once

#include "base/writer.h"
#include "trace/pt/flow.h"

// The public name of a mark's kind, or NULL if users are not shown it.
const char *td_mark_name(const struct td_mark *mark);
const char *td_cause_name(enum td_cause cause);

void td_mark_describe(const struct td_mark *mark, const struct td_bundle *bundle,
		      struct td_writer *out);
