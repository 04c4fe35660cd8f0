// Worker processes: this program started again, to parse what users upload. Thread-safe.
//
// A worker serves one call of calls.h at a time, and starts when it is first needed. One that
// crashes, hangs or runs out of memory fails that call alone. Workers die with the daemon. The
// process must ignore SIGPIPE.
#pragma once

#include <stdint.h>

#include "base/hash.h"

struct td_pool;

// A slow client holds a worker for as long as it takes, so work that must not wait for another
// kind needs a pool of its own. A pool without workers costs nothing.
struct td_pool_options {
	const char *purpose;	  // a literal for messages, in the plural: "uploads"
	const char *timeout_flag; // likewise: the option that sets `timeout_ms`
	unsigned max_workers;	  // calls in progress, and again queries that stream a long reply
	unsigned max_idle;	  // workers kept between calls; with 0, each call gets a new one
	uint64_t wait_ms;	  // for a free worker; then the call fails with TD_UNAVAILABLE
	uint64_t memory_bytes;	  // for each worker, or 0 for no limit
	uint64_t timeout_ms; // how long a worker may keep its caller waiting at a stretch, or 0
	enum td_code timeout_code; // of a call that fails so
};

TD_MUST_USE struct td_error *td_pool_open(const struct td_pool_options *options,
					  struct td_pool **ret);

// Kills the workers. Calls in progress, and all later ones, fail with TD_UNAVAILABLE.
void td_pool_interrupt(struct td_pool *pool);

// Call it when an index is deleted. Workers that have that trace open end once they are idle, so
// that its files stop taking space.
void td_pool_forget(struct td_pool *pool, const struct td_digest *index);

// No call may be in progress. Accepts NULL.
void td_pool_close(struct td_pool *pool);
TD_DEFINE_CLEANUP(struct td_pool, td_pool_close)
