// The layers in a kernel index: written once, from the dump, and then served without it.
#pragma once

#include "trace/index/build.h"
#include "trace/index/database.h"
#include "trace/kernel/input.h"

struct td_dump;

// How layers get the programs that a dump lacks. They list them in the summary, and the next index
// finds the store's files for them at the same places of the input.
struct td_layer_modules {
	const struct td_kernel_input *input;
	const struct td_files *files;
	struct td_index_summary *summary;
};

// Creates and fills the layers' tables. Unless `lack` is NULL, it is why every layer is
// unavailable, and the dump is not used.
TD_MUST_USE struct td_error *td_layers_index(struct td_index_db *db, struct td_dump *dump,
					     const struct td_layer_modules *modules,
					     const char *lack);
