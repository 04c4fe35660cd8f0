// Which files a saved bundle has, and under which paths.
#pragma once

#include "trace/bundle/compact.h"

struct td_layout_file {
	char *path;	 // relative, in plain ASCII, and at most one folder deep
	const char *key; // NULL if the content is `bytes`
	struct td_bytes bytes;
	bool is_filtered; // its content has to pass through the compactor
	bool is_private;  // in a folder, only its owner may read it
};

// Borrows the bundle's keys. All zeroes is an empty one.
struct td_layout {
	bool has_memory;		     // unless the caller sets this, core files are left out
	TD_VEC(struct td_layout_file) files; // but for the description
	struct td_writer description;
	struct td_compactor compactor;
};

TD_MUST_USE struct td_error *td_layout_init(struct td_layout *layout,
					    const struct td_bundle *bundle,
					    const struct td_files *files, bool compact);
void td_layout_deinit(struct td_layout *layout);
