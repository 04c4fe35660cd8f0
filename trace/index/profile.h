// Counts, for all threads, what each function and each call path ran. The stack drives it: a frame
// holds its context, and tells when it opens and closes.
#pragma once

#include "trace/index/database.h"
#include "trace/pt/blocks.h"

// One function in one thread.
struct td_account {
	uint32_t thread, function;
	uint32_t open_frames;
	uint64_t calls;
	uint64_t total; // less, while a frame is open, the index at which the first one opened
	uint64_t era_start, total_before_era;
};

struct td_context {
	uint32_t function, account, parent, depth;
	uint64_t self;
};

// All zeroes is an empty one.
struct td_profile {
	TD_VEC(struct td_account) accounts;
	TD_VEC(struct td_context) contexts;
	struct td_map account_by_key;
	TD_VEC(uint32_t) slots; // a hash table of contexts, each plus 1
};

void td_profile_deinit(struct td_profile *profile);

// Stands for the caller of a thread's outermost frames.
static inline uint32_t td_profile_root(uint32_t thread)
{
	return 1U << 31 | thread;
}

// The context of a call from `parent`, which is added if it is new.
TD_MUST_USE struct td_error *td_profile_context(struct td_profile *profile, uint32_t thread,
						uint32_t parent, uint32_t function, uint32_t *ret);

// Whether the path to a context is unknown.
bool td_profile_is_lost(const struct td_profile *profile, uint32_t context);

// Due before it counts anything of a stack whose era began at `era_start`.
static inline void td_account_enter_era(struct td_account *account, uint64_t era_start)
{
	if (TD_UNLIKELY(account->era_start != era_start)) {
		account->era_start = era_start;
		account->total_before_era = account->total;
	}
}

// `is_call` is false for a frame that is met in mid-function.
static inline void td_profile_open(struct td_profile *profile, uint32_t context, uint64_t index,
				   uint64_t era_start, bool is_call)
{
	struct td_account *account =
		&profile->accounts.items[profile->contexts.items[context].account];
	td_account_enter_era(account, era_start);
	account->calls += is_call;
	account->total -= account->open_frames++ ? 0 : index;
}

static inline void td_profile_close(struct td_profile *profile, uint32_t context, uint64_t index)
{
	struct td_account *account =
		&profile->accounts.items[profile->contexts.items[context].account];
	account->total += --account->open_frames ? 0 : index;
}

// Opens a frame of `function` that turns out to have been there since `era_start`. No frame of the
// thread is open. `callee` is the context of the one that just returned to it.
TD_MUST_USE struct td_error *td_profile_reveal(struct td_profile *profile, uint32_t callee,
					       uint32_t function, uint64_t era_start,
					       uint32_t *ret);

// Every frame must be closed.
TD_MUST_USE struct td_error *td_profile_write(const struct td_profile *profile,
					      const struct td_blocks *blocks,
					      struct td_index_db *db);
