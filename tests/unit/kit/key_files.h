// Files that need no folder.
#pragma once

#include "trace/bundle/files.h"

#define OWN_PROGRAM "/proc/self/exe"

// A file holds its key, unless that is OWN_PROGRAM, "absent", or "=" and switch records.
extern const struct td_files key_files;
