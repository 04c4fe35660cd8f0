// The instructions that ran under each path of calls, as a tree of names.
#pragma once

#include "base/writer.h"
#include "trace/replay/places.h"
#include "trace/replay/profile/totals.h"

struct td_call_path {
	uint32_t parent; // or TD_NONE
	uint32_t name;
	uint64_t instructions; // of its innermost function alone
	uint32_t module; // of the first function that had this name, or TD_NONE for "[truncated]"
	uint64_t entry;
};

// All zeroes is an empty one.
struct td_call_paths {
	TD_VEC(struct td_call_path) nodes; // each comes after its parent
	struct td_names names;
};

// Writes the name of the function at `entry`, and finishes `out`.
typedef struct td_error *td_path_namer(const struct td_place *place, uint64_t entry,
				       struct td_writer *out);

// A path is selected by its innermost function. Paths whose names are alike become one. Release
// `paths` even after a failure.
TD_MUST_USE struct td_error *td_call_paths_read(const struct td_profile_filter *filter,
						td_path_namer *name, struct td_call_paths *paths);
void td_call_paths_deinit(struct td_call_paths *paths);
