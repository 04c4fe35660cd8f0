// Finds, on this host, the files of the modules that a recording mapped.
#pragma once

#include <sys/types.h>

#include "trace/bundle/bundle.h"
#include "trace/symbols/elf.h"

#define TD_DEBUG_FOLDER "/usr/lib/debug"

// Gives each module without a file its `file`, `build_id` and any separate `debug_file`. One whose
// file has gone, or is now another build, stays missing. The vDSO is written into `folder`. If
// `pid` is not 0, paths are first tried as that process sees them. The bundle gets their
// supplements.
TD_MUST_USE struct td_error *td_modules_locate(struct td_bundle *bundle, const char *folder,
					       pid_t pid);
// The same for one module, without supplements.
TD_MUST_USE struct td_error *td_module_locate(struct td_module *module, const char *folder,
					      pid_t pid);

// Each gives the file to a module that has none, if it is of the right build. They take `path`
// over, which is NULL if its allocation failed.
TD_MUST_USE struct td_error *td_module_try_file(struct td_module *module, char *path);
TD_MUST_USE struct td_error *td_module_try_debug_file(struct td_module *module, char *path);

// NULL unless it is an ELF file, and of this build if one is named. Both may be NULL.
struct td_elf *td_module_open(const char *path, const char *build_id);
