// The inside of a collection, for the files that implement collection.h.
//
// A collector serves one thread at a time, so the collection's thread and requests take turns, in
// the order in which they came. `lock` is held only briefly, and never across a collector's call.
#pragma once

#include <pthread.h>

#include "api/collections/collection.h"
#include "collector/supervisor.h"
#include "store/scratch.h"

enum td_collection_state {
	TD_COLLECTION_STARTING,
	TD_COLLECTION_RECORDING,
	TD_COLLECTION_STORING, // clients are still told "recording"
	TD_COLLECTION_FINISHED,
	TD_COLLECTION_FAILED,
};

struct td_collection {
	char id[17];
	struct td_store *store;
	struct td_collect_plan plan;
	int64_t created_at_ms;
	pthread_t thread;
	_Atomic unsigned references;

	// For whoever has the turn; and once there are no more guests, for the thread alone.
	struct td_supervisor supervisor;

	pthread_mutex_t lock; // guards what follows
	pthread_cond_t changed;
	uint64_t next_turn, current_turn;
	unsigned guests; // requests that rely on the collector; admitted only while recording
	enum td_collection_state state;
	enum td_collection_ending ending;
	bool is_armed, is_running, timed_out, has_wait_status;
	int wait_status;
	struct td_collect_settings settings;
	struct td_collect_sources sources;	  // as last seen
	struct td_trace_id trace_id, snapshot_id; // empty until there is one
	struct td_error *failure; // or, while it is storing, why the last try failed
};

static inline struct td_collection *td_collection_lock(struct td_collection *collection)
{
	pthread_mutex_lock(&collection->lock);
	return collection;
}

static inline void td_collection_unlock(struct td_collection **collection)
{
	pthread_mutex_unlock(&(*collection)->lock);
}

// Holds the lock to the end of the block.
#define TD_LOCK_COLLECTION(collection)   \
	TD_CLEANUP(td_collection_unlock) \
	__attribute__((unused)) struct td_collection *locked_ = td_collection_lock(collection)

void td_collection_take_turn(struct td_collection *collection);
void td_collection_end_turn(struct td_collection *collection);

// Brings `sources` up to date. The collector must be the caller's to use.
void td_collection_note_sources(struct td_collection *collection);

// Stores what the buffers hold. It takes the turn, but only while it copies them.
TD_MUST_USE struct td_error *td_collection_store(struct td_collection *collection,
						 struct td_trace_record *ret);

// A copy of the buffers, on its way into the store. All zeroes is one that has not been made.
struct td_buffer_copy {
	struct td_scratch scratch; // has the bundle's files
	struct td_bundle bundle;
	bool is_made;
	bool is_kept; // as store/unstored.h does, and no longer here
};

// One try at storing the collection's last trace. After an outage it may be repeated with the same
// copy, which by then is kept for the next start too, if the disk has room.
TD_MUST_USE struct td_error *td_collection_store_last(struct td_collection *collection,
						      struct td_buffer_copy *copy,
						      struct td_trace_record *ret);
void td_buffer_copy_deinit(struct td_buffer_copy *copy);

// The collection's thread.
void *td_collection_run(void *collection);
