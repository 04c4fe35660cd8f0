// Brings two paths to the same place, when one has lost its start or has a gap.
#pragma once

#include "trace/compare/path.h"

// Starts both again where they first make the same series of choices, from where they are now.
// If `*ret` is false there is no such place, and the paths must start again.
TD_MUST_USE struct td_error *td_paths_align(struct td_path *here, struct td_path *there, bool *ret);

// How far off a callback with `key` is, from 1, among those that follow the one which a path has
// just entered. 0 if a short look ahead does not find it.
TD_MUST_USE struct td_error *td_path_look_ahead(const struct td_path *path, uint64_t key,
						size_t *ret);
