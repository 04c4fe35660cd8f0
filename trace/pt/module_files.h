// The first step in making a code map: opening its modules' files.
#pragma once

#include "trace/pt/codemap.h"

// Fills `modules` and `supplements`. A file that cannot be used is no failure: its module says why.
TD_MUST_USE struct td_error *td_module_files_open(struct td_codemap *code,
						  const struct td_files *files);

// Writes the atlas of a module with these files. `debug_key` may be NULL.
TD_MUST_USE struct td_error *td_module_files_make_atlas(const struct td_files *files,
							const char *key, const char *debug_key,
							struct td_writer *out);
