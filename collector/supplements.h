// Finds, on this host, the .dwo, .dwp and dwz files that hold part of the modules' DWARF.
#pragma once

#include "trace/bundle/bundle.h"

// Call it once, when the modules have their files. An absolute path is tried under `root` too,
// which may be "". A file is taken only if it has the id that the module asks for.
TD_MUST_USE struct td_error *td_supplements_locate(struct td_bundle *bundle, const char *root);
