// The places in a Go program that stacks point to. Each is looked up once, however many do.
#pragma once

#include "trace/kernel/layers/go/program.h"
#include "trace/kernel/layers/layer_writer.h"

struct td_go_site {
	uint64_t address;     // the file's own
	bool is_return;	      // from a call, whose position it then has
	const char *function; // or NULL
	uint64_t entry;
	uint64_t frame_size; // or 0
	// By td_go_sites_describe(): those in `frames`, innermost first. Never none.
	size_t first_frame, frame_count;
};

// Set `program`, and leave the rest zero.
struct td_go_sites {
	const struct td_go_program *program;
	TD_VEC(struct td_go_site) list;
	TD_VEC(struct td_layer_frame) frames; // without `address` and `module`
	struct td_map by_key;
	struct td_names strings;
};

// Gives a number in `list`.
TD_MUST_USE struct td_error *td_go_sites_add(struct td_go_sites *sites, uint64_t address,
					     bool is_return, uint32_t *ret);
// Finds source positions and inlined calls for all of them, in one pass over the DWARF.
TD_MUST_USE struct td_error *td_go_sites_describe(struct td_go_sites *sites);
void td_go_sites_deinit(struct td_go_sites *sites);
