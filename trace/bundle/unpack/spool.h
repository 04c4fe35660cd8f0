// Writes an upload's files into a folder, one at a time, each named by its digest. It keeps count
// against the limits, and fails with TD_TOO_LARGE past them.
#pragma once

#include "trace/bundle/unpack/feed.h"
#include "trace/bundle/unpack/hasher.h"

// Begins the name of a transient file, which has no digest.
#define TD_TRANSIENT_PREFIX "transient-"

struct td_spool_limits {
	uint64_t max_bytes;
	uint64_t max_files; // folders and links count too
};

struct td_spooled {
	struct td_digest digest;
	uint64_t size;
};

struct td_spool {
	int folder_fd;
	struct td_spool_limits limits;
	uint64_t total_bytes, name_count, name_bytes;
	// If set, it sees the first bytes written to a file. A transient file is read once and
	// never stored, so it is not hashed.
	bool (*is_transient)(struct td_bytes head);
	uint64_t transient_count;
	// The file being written.
	bool skips_hash;
	int fd;
	struct td_hasher hasher;
	uint64_t size;
};

// The folder's descriptor is borrowed.
struct td_spool td_spool_init(int folder_fd, struct td_spool_limits limits);
void td_spool_deinit(struct td_spool *spool);

// Counts a member of an archive or form, of any kind. `target` is a link's, or NULL.
TD_MUST_USE struct td_error *td_spool_count(struct td_spool *spool, const char *name,
					    const char *target);

// Counts `length` more bytes in the paths of so many files.
TD_MUST_USE struct td_error *td_spool_count_folder(struct td_spool *spool, size_t length,
						   size_t file_count);

// Checks the size that an archive has reached. Headers and padding get an allowance.
TD_MUST_USE struct td_error *td_spool_check_container(const struct td_spool *spool, uint64_t size);

// Begins a file. Its declared size, 0 if unknown, only serves to refuse it early.
TD_MUST_USE struct td_error *td_spool_begin(struct td_spool *spool, uint64_t declared_size);
TD_MUST_USE struct td_error *td_spool_write(struct td_spool *spool, struct td_bytes bytes);
// Writes zeros until the file has this size.
TD_MUST_USE struct td_error *td_spool_pad(struct td_spool *spool, uint64_t size);
TD_MUST_USE struct td_error *td_spool_end(struct td_spool *spool, struct td_spooled *ret);

// Makes a file of the rest of the feed.
TD_MUST_USE struct td_error *td_spool_store(struct td_spool *spool, struct td_feed *feed,
					    struct td_spooled *ret);

// Opens a file without a name, which the caller closes. No other may have been begun.
TD_MUST_USE struct td_error *td_spool_open_scratch(struct td_spool *spool, int *ret_fd);

// Copies the rest of the feed to a file without a name, which the caller closes.
TD_MUST_USE struct td_error *td_spool_set_aside(struct td_spool *spool, struct td_feed *feed,
						int *ret_fd);
