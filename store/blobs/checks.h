// Remembers for a few minutes which copies of blobs matched their hashes, so that a library that
// every upload names, or a file that is read in ranges, is not hashed each time. Thread-safe.
#pragma once

#include <pthread.h>

#include "store/blobs/blobs.h"

// Any text that changes when the copy is written to.
struct td_stamp {
	char text[128];
};

struct td_checks {
	pthread_mutex_t lock;
	struct td_check {
		struct td_digest digest;
		struct td_stamp stamp;
		uint64_t at_ms;
	} slots[1024];
};

void td_checks_note(struct td_checks *checks, const struct td_digest *digest,
		    const struct td_stamp *stamp);
bool td_checks_vouch(struct td_checks *checks, const struct td_digest *digest,
		     const struct td_stamp *stamp);

// Hashes an open file, and rewinds it. Damage fails with TD_INTERNAL.
TD_MUST_USE struct td_error *td_blob_check_file(int fd, const struct td_digest *digest);
