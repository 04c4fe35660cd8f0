// What the run-time has told of address spaces: spaces.c gathers it, and space_log.c works out
// what it means for a bundle.
#pragma once

#include <time.h>

#include "collector/software/snapshot.h"

#define TD_VDSO_PATH "[vdso]"

// A process's time in one space, which lasts until its next.
struct td_stay {
	uint64_t tsc;
	uint32_t process, pid, space, parent_space;
};

// A MAPPING, UNMAP or CODE.
struct td_space_event {
	uint64_t tsc, address, length;
	uint64_t offset; // in the mapped file, or in td_space_log.code
	uint32_t space;
	uint32_t file; // an index into td_space_log.files, or TD_NONE for the vDSO
	uint8_t kind;
	bool is_replacement;
};

struct td_space_log {
	struct timespec start; // of the recording, by the clock that files' times are from
	TD_VEC(struct td_stay) stays;
	TD_VEC(struct td_space_event) events;
	TD_VEC(uint8_t) code;
	struct td_code_files files;
	uint64_t lost_tsc; // CODE is missing from then on; or 0
};

// The files must be the bundle's modules already. It sorts the events. `pids` is as for
// td_spaces_finish().
TD_MUST_USE struct td_error *td_space_log_describe(struct td_space_log *log,
						   const struct td_snapshot *snapshot,
						   const struct td_map *pids);
