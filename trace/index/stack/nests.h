// A nest: a row of transfers in which every call returns. The fold finds them in phrases, and hands
// each to the stack as one transfer.
//
// Threads share one table. Nests never move or change, so a thread may read any that it is handed.
#pragma once

#include <pthread.h>

#include "trace/index/stack/transfer.h"

// The exit of a transfer that stands for a nest. Its offset is that of the first call, its `from`
// is no block's number, and its `to` counts the transfers.
#define TD_EXIT_NEST 0xff
#define TD_FIRST_NEST (1U << 31)

struct td_nests {
	pthread_mutex_t lock; // guards all but the items
	struct td_slab transfers;
	uint32_t count;
	struct td_map by_hash;
};

// Call td_nests_deinit() even after a failure.
TD_MUST_USE struct td_error *td_nests_init(struct td_nests *nests);
void td_nests_deinit(struct td_nests *nests);

// Replaces each nest among `*count` transfers with one, for as long as the table has room.
TD_MUST_USE struct td_error *td_nests_shorten(struct td_nests *nests, struct td_transfer *transfers,
					      size_t *count);

static inline bool td_transfer_is_nest(const struct td_transfer *transfer)
{
	return (transfer->when & 0xff) == TD_EXIT_NEST;
}

// Their offsets count from that of the nest.
static inline const struct td_transfer *td_nest_transfers(const struct td_nests *nests,
							  const struct td_transfer *nest)
{
	return (const struct td_transfer *)nests->transfers.items + (nest->from - TD_FIRST_NEST);
}
