// Saves a bundle with all its files, so that LLDB loads it and an upload of it loses nothing.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/bundle/listing.h"
#include "trace/bundle/pack.h"

// A range of one thread's instructions.
struct td_part_request {
	const char *tid; // as td_read_thread() takes it
	int64_t start;	 // a negative one counts from the end
	uint64_t count;	 // 0 for no part, but the whole trace
};

struct td_save_options {
	enum td_archive_format format;
	bool compact;	    // drop the CPUs and switch records that no listed process used
	bool has_memory;    // its core files come too
	const char *labels; // for a stored trace, the text of TD_LABELS_FILE; a bundle has its own
	struct td_part_request part; // likewise for a stored trace: see trace/replay/part.h
};

// Streams an archive with trace.json at its top. The caller finishes `out`.
TD_MUST_USE struct td_error *td_save_archive(const struct td_bundle *bundle,
					     const struct td_files *files,
					     const struct td_save_options *options,
					     struct td_writer *out);

// The same files in a folder, which is created if need be. One that was made with O_TMPFILE on
// that disk is linked there, not copied.
TD_MUST_USE struct td_error *td_save_folder(const struct td_bundle *bundle,
					    const struct td_files *files, bool has_memory,
					    const char *path);

// Adds the file that has this key.
TD_MUST_USE struct td_error *td_save_file(const struct td_pack_target *target, const char *path,
					  const struct td_files *files, const char *key);

// Adds what td_save_folder() would hold.
TD_MUST_USE struct td_error *td_save_bundle(const struct td_pack_target *target,
					    const struct td_bundle *bundle,
					    const struct td_files *files);

// Adds these files and no description.
TD_MUST_USE struct td_error *td_save_listing(const struct td_pack_target *target,
					     const struct td_listing *listing,
					     const struct td_files *files);
