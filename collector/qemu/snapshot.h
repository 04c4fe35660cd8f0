// From the shared memory to a bundle.
#pragma once

#include "collector/qemu/rings.h"
#include "collector/software/code_files.h"

// `pid` is the command's. The rest is as for td_backend.snapshot.
TD_MUST_USE struct td_error *td_emulator_snapshot(const struct td_rings *rings,
						  struct td_code_files *files, uint64_t pid,
						  const char *folder, struct td_bundle *bundle);
