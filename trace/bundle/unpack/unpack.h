// From the bytes of an upload to a listing of its files. What they mean is for the caller.
//
// An upload is an archive, a single file, or a form whose parts are either. Each may be compressed.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/files.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/unpack/spool.h"

// The path of an upload that is a single file, for it has no name.
#define TD_BARE_FILE_NAME "upload"

struct td_unpack_options {
	struct td_spool_limits limits;
	// Sees the start of an upload that is a single file, and may refuse it before it is stored.
	struct td_error *(*check_bare_file)(struct td_bytes head);
	bool (*is_transient)(struct td_bytes head); // see td_spool; may be NULL

	// If set, the archives and compressed files among the files are opened, a level at a time,
	// until this finds what it looks for. An archive becomes a folder of its name.
	struct td_error *(*look)(const void *context, const struct td_listing *listing,
				 const struct td_files *files, bool *ret_found);
	const void *context;
	// With `look`: whether a compressed file that starts like this once opened is of any use.
	bool (*is_useful)(struct td_bytes head);
};

struct td_unpacked {
	struct td_listing listing; // sorted; the keys name files in the spool
	bool has_archive;
	struct td_listing opened; // the archives that became folders
};

// Reads `input_fd` to its end, unless it fails. `unpacked` must be all zeroes, and the caller
// releases it, even after a failure.
TD_MUST_USE struct td_error *td_unpack(int input_fd, int spool_fd,
				       const struct td_unpack_options *options,
				       struct td_warnings *warnings, struct td_unpacked *unpacked);
void td_unpacked_deinit(struct td_unpacked *unpacked);

// If `*entry` came from an inner archive, leaves only that archive's files, and moves `*entry`.
void td_unpacked_narrow(struct td_unpacked *unpacked, const struct td_entry **entry);

// Whether the file is an archive, or compressed.
TD_MUST_USE struct td_error *td_unpack_is_packed(const struct td_files *files,
						 const struct td_entry *entry, bool *ret);

// If the spool's file `key` is an archive, unpacks it too, and adds its files to the listing.
TD_MUST_USE struct td_error *td_unpack_nested(struct td_spool *spool, const char *key,
					      struct td_warnings *warnings,
					      struct td_listing *listing);
