// Folders on the user's machine.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// Creates the folder and its parents, or accepts one that is empty. Fails with TD_CONFLICT for one
// that is not.
TD_MUST_USE struct td_error *td_folder_claim(const char *path, bool *ret_created);

// Removes as much as it can of what the folder holds, and follows no link within it.
void td_folder_clear(const char *path);

// Unpacks the archive that `fd` reads. It may hold only files and folders, and none of them may
// lead out of `path`.
TD_MUST_USE struct td_error *td_folder_extract(const char *path, int fd);
