// Plain copies of packed blobs, for what workers map whole: modules, indexes, and the packets of a
// trace that is being indexed. They have no names, so none outlasts the daemon. Thread-safe.
#pragma once

#include "base/hash.h"

struct td_copies;

// Large copies are made on the file system of that folder, whose descriptor is borrowed.
TD_MUST_USE struct td_error *td_copies_new(int folder_fd, struct td_copies **ret);
void td_copies_free(struct td_copies *copies);

// Gives the plain content of the blob that `stored_fd` has in either form, for reading only.
// Those who ask at the same time share one unpacking.
TD_MUST_USE struct td_error *td_copies_open(struct td_copies *copies,
					    const struct td_digest *digest, int stored_fd,
					    int *ret_fd);

// Keeps the file that a blob was just packed from. Takes both descriptors.
void td_copies_keep(struct td_copies *copies, const struct td_digest *digest, int stored_fd,
		    int plain_fd);

// Drops the copies of blobs that have been removed, and those that nobody has asked for lately.
void td_copies_sweep(struct td_copies *copies);
