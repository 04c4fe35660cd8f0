// Build ids as perf records them: in 20 bytes, so a shorter one is padded and a longer one is cut.
// All are lower-case hex.
#pragma once

#include <stdbool.h>

// Takes the padding off the two short kinds that linkers write, of 16 and 8 bytes.
void td_perf_build_id_trim(char *recorded);

bool td_perf_build_id_fits(const char *recorded, const char *actual);
