// Copies the source files of own code into a bundle.
#pragma once

#include "collector/project/tree.h"
#include "trace/replay/own/rule.h"

// The bundle has its project already. After a failure, it is whole with those kept so far.
TD_MUST_USE struct td_error *td_sources_keep(const struct td_tree *tree, const char *folder,
					     struct td_bundle *bundle);
