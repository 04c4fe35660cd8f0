// The one way to a bundle's bytes.
//
// A bundle names its files by key. In the repository a key is a SHA-256 digest; for a recorder or
// a client it is whatever finds the file. A path from an upload is never a key.
#pragma once

#include "base/file.h"
#include "base/hash.h"

struct td_files {
	// Opens a regular file for reading; the caller closes it. Calls for one bundle never
	// overlap.
	struct td_error *(*open)(void *context, const char *key, int *ret_fd);
	void *context;

	// The rest is only in the repository, where `open` may have to unpack a whole file first.
	// Opens a file as it is stored: see base/packed.h. With `ret_far_bytes`, one that is not
	// at hand may give its stored size there instead, and -1; and a packed one is not checked
	// against its hash.
	struct td_error *(*open_stored)(void *context, const char *key, int *ret_fd,
					uint64_t *ret_far_bytes);
	// Reads part of such a file.
	struct td_error *(*read_far)(void *context, const char *key, uint64_t offset, void *data,
				     size_t size);
	// Opens the atlas of a module with these files, or gives -1. `debug_key` may be empty.
	struct td_error *(*open_atlas)(void *context, const char *key, const char *debug_key,
				       int *ret_fd);
};

// Keys are paths, relative to the folder whose descriptor is at `dir_fd` (or AT_FDCWD).
struct td_files td_files_in_folder(int *dir_fd);

// As `open_stored`, for any files. `ret_digest` is for td_unpacker_init().
TD_MUST_USE struct td_error *td_files_open_stored(const struct td_files *files, const char *key,
						  int *ret_fd, uint64_t *ret_far_bytes,
						  struct td_digest *ret_digest);

// Release the result with td_file_unmap().
TD_MUST_USE struct td_error *td_files_map(const struct td_files *files, const char *key,
					  struct td_bytes *ret);
