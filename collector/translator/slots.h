// Reads the slots' rings, and hands each message to its keeper.
//
// Any number of threads may be in td_slots_drain(), and one in the other functions.
#pragma once

#include "collector/translator/spaces.h"
#include "collector/translator/threads.h"

struct td_slot_reader;

struct td_slots {
	struct td_translator_shared *shared;
	uint32_t count; // our own copy
	struct td_slot_reader *readers;
	struct td_repack_memo *memo; // of that one thread
	struct td_frame_spool *spool;
	struct td_spaces *spaces;
	struct td_translated_threads threads;
	atomic_bool is_closed; // to new threads

	pthread_mutex_t lock; // for the rest
	TD_VEC(char *) untraced;
	struct td_error *failure;
};

// Borrows `shared` and `spool`. Call td_slots_deinit() even after a failure.
TD_MUST_USE struct td_error *td_slots_init(struct td_slots *slots,
					   struct td_translator_shared *shared,
					   struct td_frame_spool *spool);
// Accepts all zeroes.
void td_slots_deinit(struct td_slots *slots);

// Reads the rings that nobody else is reading, and frees the slots of threads that have ended.
// With `seeks_dead`, it also asks the kernel about the others. Returns how many rings were falling
// behind.
unsigned td_slots_drain(struct td_slots *slots, struct td_repack_memo *memo, bool seeks_dead);
// Reads all that has been written so far.
void td_slots_catch_up(struct td_slots *slots);
// The first failure since the last call, or NULL. Reading goes on in spite of it.
TD_MUST_USE struct td_error *td_slots_take_failure(struct td_slots *slots);

// No slot from here on has ever been taken.
uint32_t td_slots_used(const struct td_slots *slots);
// The living thread in that slot, if it is still traced. Any thread with a memo may ask.
const struct td_translated_thread *td_slots_thread(struct td_slots *slots,
						   struct td_repack_memo *memo, uint32_t index);

// The thread's trace ends where it stands now.
void td_slots_stop(struct td_slots *slots, struct td_translated_thread *thread);
// So do all, and the command's processes go on without us.
void td_slots_close(struct td_slots *slots);

// A thread at one moment. All zeroes is an empty one.
struct td_thread_view {
	bool is_tracing;
	char name[16];
	uint64_t ending_tsc;
	int fatal_signal;
	struct td_clip packets;
};

void td_thread_view_deinit(struct td_thread_view *view);
// Call td_thread_view_deinit() even after a failure.
TD_MUST_USE struct td_error *td_slots_view(struct td_slots *slots,
					   struct td_translated_thread *thread,
					   struct td_thread_view *view);

// Adds the warnings about programs and threads that were not traced.
TD_MUST_USE struct td_error *td_slots_warn(struct td_slots *slots, struct td_snapshot *snapshot);
