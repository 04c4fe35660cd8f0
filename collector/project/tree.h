// The project's tree on this host: where its root is, and which files may be read from it.
//
// The root is never taken from debug information, which can name any file.
#pragma once

#include <stdbool.h>

#include "base/names.h"

// Its paths are absolute, and hold no symbolic link. All zeroes is an empty one.
struct td_tree {
	char *root; // NULL if there is no project
	// Where a relative name may start: the root, and the folders from there down to the working
	// folder and to the program.
	struct td_names bases;
};

// `root` is the user's choice, or NULL. `program` may be NULL too.
TD_MUST_USE struct td_error *td_tree_find(const char *root, const char *directory,
					  const char *program, struct td_tree *tree);
void td_tree_deinit(struct td_tree *tree);

// The real path of a regular file below the root, to be freed; else NULL. No name on the way from
// the root may start with a dot, unless the caller allows it.
char *td_tree_resolve(const struct td_tree *tree, const char *path, bool allows_hidden);
