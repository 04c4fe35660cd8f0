// Folders on the user's machine.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// Whether the user means an archive by this path, as by "a.tar.xz" or "-", and so not a folder.
bool td_is_archive_name(const char *path);

// Creates the folders that lead to `path`.
TD_MUST_USE struct td_error *td_folder_make_parents(const char *path);

// Creates the folder and its parents, or accepts one that is empty. Fails with TD_CONFLICT for one
// that is not.
TD_MUST_USE struct td_error *td_folder_claim(const char *path, bool *ret_created);

// Fails if a link takes `path` out of `folder`, which ends in a slash or "/.".
TD_MUST_USE struct td_error *td_folder_check_holds(const char *folder, const char *path);

// Removes as much as it can of what the folder holds, and follows no link within it.
void td_folder_clear(const char *path);

// Removes the folder itself too.
void td_folder_remove(const char *path);

// Makes a private folder under TMPDIR, and returns its absolute path.
TD_MUST_USE struct td_error *td_scratch_new(char **ret);
// Removes it, and frees the path.
void td_scratch_free(char *path);
TD_DEFINE_CLEANUP(char, td_scratch_free)

// Unpacks the archive that `fd` reads. It may hold only files and folders, and none of them may
// lead out of `path`.
TD_MUST_USE struct td_error *td_folder_extract(const char *path, int fd);
