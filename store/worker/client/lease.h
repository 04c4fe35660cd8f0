// How a call borrows a worker from its pool.
#pragma once

#include <sys/types.h>

#include "store/worker/client/pool.h"
#include "store/worker/protocol/channel.h"
#include "store/worker/protocol/messages.h"

struct td_trace_slot {
	struct td_digest index; // empty if unused
	uint64_t last_use;
};

// Each lane has `max_workers` places, and a queue of its own.
enum td_lane {
	TD_LANE_CALLS,
	TD_LANE_STREAMS, // for queries whose long reply goes at the client's pace
	TD_LANE_COUNT,
};

// The borrower uses `channel`. The rest is the pool's, under its lock.
struct td_worker {
	struct td_channel channel;
	pid_t pid;
	bool busy;
	enum td_lane lane; // while it is busy
	uint64_t lent_ms;  // likewise
	bool retired;	   // it ends when its call does
	uint64_t last_use;
	struct td_trace_slot slots[TD_MAX_TRACE_SLOTS];
};

// Takes an idle worker: the last used of those that have the query's trace open, or else of all.
// Starts one if none is idle, but a query first waits a little for one that is kept. Sets the slots
// in `query`, which may be NULL.
TD_MUST_USE struct td_error *td_pool_lend(struct td_pool *pool, enum td_lane lane,
					  struct td_query_request *query, struct td_worker **ret);

// Moves a borrowed worker from the calls to the streams, if a place is free there.
bool td_pool_move_to_streams(struct td_pool *pool, struct td_worker *worker);

// Takes one of the few permits to hold a long reply in memory, if one is free.
bool td_pool_take_permit(struct td_pool *pool);
void td_pool_return_permit(struct td_pool *pool);

// A worker that is not `reusable` is dead when this returns.
void td_pool_take_back(struct td_pool *pool, struct td_worker *worker, bool reusable);

const struct td_pool_options *td_pool_get_options(const struct td_pool *pool);

// Fails once the pool is interrupted.
TD_MUST_USE struct td_error *td_pool_check(const struct td_pool *pool);
