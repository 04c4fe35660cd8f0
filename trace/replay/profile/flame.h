// The heaviest paths of calls: as much of the tree as a flame graph can show.
#pragma once

#include "trace/replay/profile/call_paths.h"

struct td_flame_node {
	uint32_t id;	// its position in `paths.nodes`, which holds for one filter
	uint32_t depth; // 0 at a root
	uint64_t total_instructions;
};

// Set the first two members, and zero the others.
struct td_flame {
	uint32_t under; // the id whose subtree is wanted, or TD_NONE for all
	uint64_t limit; // of nodes from there down
	struct td_call_paths paths;
	// The callers of `under`, outermost first; then the rest, heaviest first but never before
	// their parents.
	TD_VEC(struct td_flame_node) nodes;
	uint64_t instructions; // of the whole tree
	uint64_t omitted;      // nodes of the subtree
};

// Namesakes stay apart. Release `flame` even after a failure.
TD_MUST_USE struct td_error *td_flame_read(const struct td_profile_filter *filter,
					   struct td_flame *flame);
void td_flame_deinit(struct td_flame *flame);
