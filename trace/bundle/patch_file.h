// The file of patches: bytes that took the place of a module's own while a process ran.
// docs/bundles.md has its format.
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "base/vec.h"
#include "base/writer.h"

#define TD_MAX_PATCHES (1U << 23)

struct td_patch {
	uint64_t pid, tsc, address, length;
	const uint8_t *bytes; // NULL where the modules' own hold again
};

// A TD_VEC.
struct td_patch_list {
	struct td_patch *items;
	size_t count, capacity;
};

// Appends the file's patches, which point into it. Anything amiss is TD_INVALID.
TD_MUST_USE struct td_error *td_patch_file_read(struct td_bytes file, struct td_patch_list *list);

// Patches are in the order of their pids, and then of their times. This sorts them so, and keeps
// the order of equals.
TD_MUST_USE struct td_error *td_patch_file_write(const struct td_patch_list *list,
						 struct td_writer *out);
