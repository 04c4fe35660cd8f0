// The one way to a bundle's bytes.
//
// A bundle names its files by key. In the repository a key is a SHA-256 digest; for a recorder or
// a client it is whatever finds the file. A path from an upload is never a key.
#pragma once

#include "base/file.h"

struct td_files {
	// Opens a regular file for reading; the caller closes it. Calls never overlap.
	struct td_error *(*open)(void *context, const char *key, int *ret_fd);
	void *context;
};

// Keys are paths, relative to the folder whose descriptor is at `dir_fd` (or AT_FDCWD).
struct td_files td_files_in_folder(int *dir_fd);

// Release the result with td_file_unmap().
TD_MUST_USE struct td_error *td_files_map(const struct td_files *files, const char *key,
					  struct td_bytes *ret);
