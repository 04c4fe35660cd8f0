// Saves a bundle with only a range of some of its files.
#pragma once

#include "trace/bundle/save.h"

struct td_cut {
	const char *key; // the very string that the bundle has, for two files may be equal
	uint64_t offset, size;
};

// A TD_VEC.
struct td_cuts {
	struct td_cut *items;
	size_t count, capacity;
};

// As td_save_archive() does.
TD_MUST_USE struct td_error *td_save_cut_archive(const struct td_bundle *bundle,
						 const struct td_cuts *cuts,
						 const struct td_files *files,
						 enum td_archive_format format,
						 struct td_writer *out);
