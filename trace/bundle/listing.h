// The files of an upload or a folder, and the matching of a recorder's paths against them.
//
// Add the entries, sort once, then look them up from any number of threads. All zeroes is an
// empty listing.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

#define TD_MAX_PATH_BYTES 4096

struct td_entry {
	char *path; // as td_path_clean() leaves it; several entries may have the same
	char *key;  // for td_files; equal keys mean equal content
	uint64_t size;
	size_t path_length;
	size_t run; // equal for neighbours with the same key
};

struct td_listing {
	TD_VEC(struct td_entry) entries;
};

// Copies both strings.
TD_MUST_USE struct td_error *td_listing_add(struct td_listing *listing, const char *path,
					    const char *key, uint64_t size);
void td_listing_sort(struct td_listing *listing);
void td_listing_deinit(struct td_listing *listing);

#define TD_EXACT SIZE_MAX

struct td_match {
	const struct td_entry *entry; // NULL if not even the base name is there
	const struct td_entry *rival; // another, if files of different content fit equally well
	size_t quality;		      // TD_EXACT, or the bytes in the tail that matched
};

// Finds what `path` means in the file `origin`, which is an entry's path or "": the entry that it
// names from there, or else the one that shares its longest tail of whole components.
TD_MUST_USE struct td_error *td_listing_match(const struct td_listing *listing, const char *origin,
					      const char *path, struct td_match *ret);

// Takes `path` from the folder of the file `origin`, or from the top if it is absolute. The result
// has no empty, "." or ".." component, and is UTF-8: other bytes are read as Latin-1. A backslash
// counts as a slash. `ret_escapes`, which may be NULL, tells whether ".." went past the top.
// Returns a new string, or NULL without memory.
TD_MUST_USE char *td_path_clean(const char *origin, const char *path, bool *ret_escapes);

// The bytes before the base name, with the slash.
size_t td_path_folder_length(const char *path);

// Whether it is one of the files in which macOS keeps attributes.
bool td_path_is_metadata(const char *path);
