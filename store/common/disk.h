// Creating, syncing, moving and removing what is in the data folder.
//
// Names are relative to a folder's descriptor. A full disk fails with TD_NO_SPACE.
#pragma once

#include <stdbool.h>

#include "base/file.h"

// Opens a folder. If it is absent, this first creates it and its parents, durably.
TD_MUST_USE struct td_error *td_disk_open_folder(int dir_fd, const char *path, int *ret_fd);

// Creates a folder unless it exists. The caller syncs `dir_fd`.
TD_MUST_USE struct td_error *td_disk_make_folder(int dir_fd, const char *name);

// Creates an empty file for reading and writing, in place of any that has the name.
TD_MUST_USE struct td_error *td_disk_create(int dir_fd, const char *name, int *ret_fd);

// Syncs a file or a folder; "." is `dir_fd` itself.
TD_MUST_USE struct td_error *td_disk_sync(int dir_fd, const char *name);

// Replaces the target. The caller syncs its folder.
TD_MUST_USE struct td_error *td_disk_move(int from_fd, const char *from, int to_fd, const char *to);

// Removes a file, or a folder with all that it holds. What is absent is no failure.
TD_MUST_USE struct td_error *td_disk_remove(int dir_fd, const char *name);

// Removes all that a folder holds.
TD_MUST_USE struct td_error *td_disk_empty_folder(int dir_fd, const char *name);

TD_MUST_USE struct td_error *td_disk_is_empty(int dir_fd, bool *ret);
