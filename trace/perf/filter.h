// The address filter that perf was given with --filter.
#pragma once

#include "trace/bundle/bundle.h"

// Reads the text that perf keeps, such as "filter 0x1130/0x2b@/bin/ls,stop 0x2000/0x10@/bin/ls".
// The filter only helps with an erratum, so a text that is not understood gives none.
TD_MUST_USE struct td_error *td_perf_filter_export(const char *text, struct td_bundle *bundle);
