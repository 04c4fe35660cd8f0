// The core files of one recording, in unnamed files under TMPDIR. Not thread-safe.
#pragma once

#include "collector/memory/capture.h"
#include "trace/bundle/bundle.h"

struct td_shelved_core {
	int fd;
	uint64_t pid, kept_bytes, omitted_bytes;
};

// Set the limit, and leave the rest zero.
struct td_core_shelf {
	uint64_t limit_bytes;		      // of memory, in all of them together
	TD_VEC(struct td_shelved_core) cores; // oldest first
	size_t dropped_count;
	struct td_warnings warnings;
};

void td_core_shelf_deinit(struct td_core_shelf *shelf);

// Captures a process, up to `limit_bytes`. The oldest cores make room: a crash that a test expects
// comes before the one that ends it.
TD_MUST_USE struct td_error *td_core_shelf_add(struct td_core_shelf *shelf,
					       const struct td_live_process *process,
					       struct td_core *core, uint64_t limit_bytes);

// Notes what a process's core lacks, or why there is none. Takes `err`, which may be NULL.
void td_core_shelf_warn(struct td_core_shelf *shelf, uint64_t pid, struct td_error *err);

// Adds the cores of the bundle's processes, and the warnings. The keys last as long as the shelf.
TD_MUST_USE struct td_error *td_core_shelf_attach(const struct td_core_shelf *shelf,
						  struct td_bundle *bundle);
