// Keeps the registers and memory of translated processes: of one that crashes, on a thread of its
// own, and of all when the command is about to be stopped. protocol.h says how threads pause.
#pragma once

#include "collector/memory/shelf.h"
#include "collector/translator/slots.h"

// All zeroes is one that was never started, and does nothing.
struct td_coroner {
	struct td_slots *slots;
	int segment_id;
	pthread_t thread;
	atomic_bool is_ending;
	pthread_mutex_t lock; // held while any thread is asked to pause, and for the rest
	struct td_repack_memo *memo;
	struct td_core_shelf shelf;
};

// `slots` lie in that System V segment, and must outlive it.
TD_MUST_USE struct td_error *td_coroner_start(struct td_coroner *coroner, struct td_slots *slots,
					      int segment_id, uint64_t limit_bytes);
void td_coroner_end(struct td_coroner *coroner);

// Pauses every thread, ends all traces there, keeps what it can, and lets the threads go on.
void td_coroner_examine_all(struct td_coroner *coroner);

TD_MUST_USE struct td_error *td_coroner_attach(struct td_coroner *coroner,
					       struct td_bundle *bundle);
