// What a trace has kept of one process's registers and memory. They hold at the end of its threads.
#pragma once

#include "trace/bundle/core/core.h"
#include "trace/replay/trace.h"

// All zeroes is a closed one.
struct td_kept_memory {
	struct td_trace *trace;
	const struct td_process *process;
	struct td_bytes file;
	struct td_core core;
};

bool td_memory_is_kept(const struct td_trace *trace, uint64_t pid);
// TD_NOT_FOUND if it is not. Close it even after a failure.
TD_MUST_USE struct td_error *td_kept_memory_open(struct td_kept_memory *memory,
						 struct td_trace *trace, uint64_t pid);
void td_kept_memory_close(struct td_kept_memory *memory);

// NULL if it has no registers.
const struct td_core_thread *td_kept_thread(const struct td_kept_memory *memory, uint64_t tid);

// Bytes from one source, or a stretch of unknown ones.
struct td_memory_span {
	uint64_t size;
	const uint8_t *bytes; // NULL if they are not known
};

// The first of those in a range that is not empty, and does not wrap.
struct td_memory_span td_kept_span(const struct td_kept_memory *memory, uint64_t address,
				   uint64_t size);
// False unless all of it is known.
bool td_kept_read(const struct td_kept_memory *memory, uint64_t address, void *to, size_t size);

// The code at an address, or NULL.
const struct td_region *td_kept_region(const struct td_kept_memory *memory, uint64_t address);
