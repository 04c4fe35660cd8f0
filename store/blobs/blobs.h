// Immutable files, plain or packed (base/packed.h), named by the SHA-256 digests of their plain
// content. A back end takes and gives them as they are stored. Thread-safe.
//
// A back end knows nothing of who uses a blob. The catalog does, and it sees to it that no blob is
// removed while it is being put: see store/catalog/garbage.h.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/writer.h"

struct td_blob {
	struct td_digest digest;
	uint64_t size_bytes;   // of the plain content; in a back end's list, as it is stored
	uint64_t generation;   // which key a remote copy has: see store/catalog/garbage.h
	uint64_t packed_bytes; // the room that it takes, or 0 for `size_bytes`
	bool is_stored; // for a put: the stored copy has been checked, and stays. Any other is
			// replaced
};

static inline uint64_t td_blob_stored_bytes(const struct td_blob *blob)
{
	return blob->packed_bytes ?: blob->size_bytes;
}

// Says whose the blobs are. It is kept beside them under this name: see
// store/repository/identity.h.
#define TD_BLOBS_MARK_NAME "tracedepot-repository"
struct td_blobs_mark {
	char text[33];
};

typedef struct td_error *td_blob_visitor(void *context, const struct td_blob *blob);

// A back end embeds this as its first member.
struct td_blobs {
	// Stores the files that `folder_fd` holds under their digests, and may take them away.
	// They are all durable once it returns.
	struct td_error *(*put)(struct td_blobs *blobs, int folder_fd, const struct td_blob *list,
				size_t count);
	// Gives a blob as a local file, which stays readable even if the blob is removed. Fails
	// with TD_NOT_FOUND if it is absent.
	struct td_error *(*open)(struct td_blobs *blobs, const struct td_digest *digest,
				 int *ret_fd);
	// The same, but it fails with TD_INTERNAL unless the file matches its hash.
	struct td_error *(*open_sound)(struct td_blobs *blobs, const struct td_digest *digest,
				       int *ret_fd);
	// Fails as that does, but it judges the stored copy, never one in a cache.
	struct td_error *(*verify)(struct td_blobs *blobs, const struct td_digest *digest);
	// As a put of one blob, but the new copy does not go into a cache.
	struct td_error *(*replace)(struct td_blobs *blobs, int folder_fd,
				    const struct td_blob *blob);
	// Only a local back end has this. What is absent is no failure. Fails with TD_CONFLICT
	// while removal is paused.
	struct td_error *(*remove)(struct td_blobs *blobs, const struct td_digest *digest);
	// In no order. A blob that comes or goes meanwhile may be left out.
	struct td_error *(*list)(struct td_blobs *blobs, td_blob_visitor *visit, void *context);
	// The mark is empty if there is none. A new one is whole and durable, or not there.
	struct td_error *(*read_mark)(struct td_blobs *blobs, struct td_blobs_mark *ret);
	struct td_error *(*write_mark)(struct td_blobs *blobs, const struct td_blobs_mark *mark);
	// Keeps other processes from removing blobs, until this one resumes, closes or dies.
	// Only a local back end has these two.
	struct td_error *(*pause_removal)(struct td_blobs *blobs);
	void (*resume_removal)(struct td_blobs *blobs);
	void (*close)(struct td_blobs *blobs);

	bool is_local; // a removal is quick enough to happen inside a write transaction

	// The rest is NULL in a back end that needs no network.
	// As `open`, but a large blob that is not at hand stays where it is: *ret_fd is then -1.
	struct td_error *(*open_near)(struct td_blobs *blobs, const struct td_digest *digest,
				      int *ret_fd, uint64_t *ret_far_bytes);
	// Reads part of such a blob, as it is stored.
	struct td_error *(*read_far)(struct td_blobs *blobs, const struct td_digest *digest,
				     uint64_t offset, void *data, size_t size);
	// Removes the blob's generation and all earlier ones. Sets *may_linger if a request went
	// unanswered, so that it could still take effect.
	struct td_error *(*remove_remote)(struct td_blobs *blobs, const struct td_blob *blob,
					  bool *may_linger);
	// Fails, within a few seconds, unless the service answers.
	struct td_error *(*check)(struct td_blobs *blobs);
	// Fails unless it takes a few bytes, of which nothing is left.
	struct td_error *(*try_write)(struct td_blobs *blobs);
	// For a shutdown: calls that wait for the service fail, from now on.
	void (*interrupt)(struct td_blobs *blobs);
	void (*write_metrics)(struct td_blobs *blobs, struct td_writer *out);
};

// Keeps blobs in the folder `path`, which is created if need be. Files are moved there, so they
// must come from the same file system.
TD_MUST_USE struct td_error *td_blobs_open_folder(int dir_fd, const char *path,
						  struct td_blobs **ret);

struct td_bucket_options {
	const char *url; // "s3://BUCKET[/PREFIX]"; the AWS_* variables give the rest
	bool may_create;
	// 0 for no cache, so that each open reads the bucket. Files that are put move to the cache,
	// so they must come from the same file system.
	uint64_t cache_bytes;
	int cache_parent_fd;
	const char *cache_name;
};

// Keeps blobs in S3. An outage gives TD_UNAVAILABLE.
TD_MUST_USE struct td_error *td_blobs_open_s3(const struct td_bucket_options *options,
					      struct td_blobs **ret);

// Reads a plain file to its end.
TD_MUST_USE struct td_error *td_blob_measure(int fd, struct td_blob *ret);

// The size and the digest of the plain content of a file that is stored under `name`.
TD_MUST_USE struct td_error *td_blob_measure_stored(int fd, const struct td_digest *name,
						    struct td_blob *ret);

// Fails unless a stored blob has the size and the digest that `blob` gives. Then writes it, as it
// is stored, to `copy_fd` unless that is -1.
TD_MUST_USE struct td_error *td_blob_verify(struct td_blobs *blobs, const struct td_blob *blob,
					    int copy_fd);

// Verifies a local blob, and makes a hard link to it in the folder, under its digest.
TD_MUST_USE struct td_error *td_blob_link(struct td_blobs *blobs, const struct td_blob *blob,
					  int folder_fd);
