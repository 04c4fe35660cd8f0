// Finds in the project's tree the files that a module names.
#pragma once

#include "collector/project/named.h"
#include "collector/project/tree.h"

// Sets the `real_path` of those that it finds.
TD_MUST_USE struct td_error *td_named_files_locate(struct td_named_files *files,
						   const struct td_tree *tree);
