// Copies the memory of a process whose threads stand still into a core file.
#pragma once

#include "collector/memory/mappings.h"
#include "trace/bundle/core/core.h"

// All zeroes but for descriptors of -1 is a closed one.
struct td_live_process {
	int memory_fd, pages_fd;
	struct td_live_mappings mappings;
};

// `tid` is any of its threads that is alive. Close it even after a failure.
TD_MUST_USE struct td_error *td_live_process_open(struct td_live_process *process, pid_t tid);
void td_live_process_close(struct td_live_process *process);

// Turns the area at `address`, which the kernel wrote for a signal, into a core file's. `ret` has
// TD_XSAVE_AVX512_END zeroed bytes. Returns how many it uses, or 0 if the area cannot be read.
size_t td_live_process_read_vectors(const struct td_live_process *process, uint64_t address,
				    uint8_t *ret);

// Writes the whole file. `core` comes without segments and files, and then borrows from `process`.
// It keeps `limit_bytes` of memory at most: the tops of its threads' stacks, then its files'
// variables, the rest of the stacks, and the other mappings from the least used on.
TD_MUST_USE struct td_error *td_live_process_capture(const struct td_live_process *process,
						     struct td_core *core, uint64_t limit_bytes,
						     int fd);
