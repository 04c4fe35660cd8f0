// Finding the files that are installed with this program.
#pragma once

#include "base/error.h"

// Looks beside this program, and in ../lib/tracedepot. `ret_folder` has room for PATH_MAX bytes.
TD_MUST_USE struct td_error *td_find_own_file(const char *name, char *ret_folder);
