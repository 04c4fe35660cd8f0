// The names that a runtime gives its generated code, in /tmp/perf-PID.map.
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/vec.h"

struct td_perf_symbol {
	uint64_t start, end;
	char *name;
};

// All zeroes is an empty one.
struct td_perf_map {
	TD_VEC(struct td_perf_symbol) symbols;
};

// Leaves it empty if there is no such file, or if that is another user's or was last written before
// `since`, for then it is another process's. Lines that make no sense are passed over.
TD_MUST_USE struct td_error *td_perf_map_read(struct td_perf_map *map, uint32_t pid,
					      struct timespec since);
// The file has no times, so it cannot tell which name an address had when. This makes one symbol,
// "a or b", of those that overlap.
TD_MUST_USE struct td_error *td_perf_map_flatten(struct td_perf_map *map);
void td_perf_map_deinit(struct td_perf_map *map);
