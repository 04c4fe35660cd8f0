// The files whose code ran. They are held open, as a test may delete or rebuild them before the
// snapshot.
#pragma once

#include "base/map.h"
#include "collector/software/file_identity.h"
#include "trace/bundle/bundle.h"

struct td_code_file {
	char *path;
	struct td_file_identity identity;
	int fd; // or -1
};

// All zeroes is an empty one.
struct td_code_files {
	TD_VEC(struct td_code_file) list;
	struct td_map by_hash;
};

void td_code_files_deinit(struct td_code_files *files);

// The index of a file, which is added if it is new.
TD_MUST_USE struct td_error *td_code_files_find(struct td_code_files *files, const char *path,
						struct td_file_identity identity, uint32_t *ret);

// Makes them the bundle's modules, in order. Those that have left their paths are copied to
// `folder`.
TD_MUST_USE struct td_error *td_code_files_describe(const struct td_code_files *files,
						    const char *folder, struct td_bundle *bundle);
