// Most calls return within a few hundred instructions, and leave no mark but in the profile. Once
// the stack has followed a call from some context, a shortcut lets the same call be taken again
// with one look-up and no frame. What it ran is owed to the profile until the shortcuts are
// settled.
#pragma once

#include "trace/index/profile.h"
#include "trace/index/stack/transfer.h"

#define TD_SHORTCUT_DEPTH 128

struct td_shortcut;

// All zeroes but for the profile is an empty set.
struct td_shortcuts {
	struct td_profile *profile;
	struct td_shortcut *slots;
	unsigned slot_bits;
	TD_VEC(uint32_t) used;
	TD_VEC(uint32_t) resumes; // by the block of a call: the one after it, if that is known
	// A context tells whether a call is recursive, but not once its path is lost. From then on,
	// the accounts count the calls that shortcuts have open.
	bool counts_open_calls;
};

// A call that a shortcut took, and that has not returned.
struct td_open_call {
	struct td_shortcut *shortcut;
	uint32_t offset;   // of the function's entry
	uint32_t site, to; // blocks: the call, and the entry of the function that runs now
	uint32_t caller;   // a context
	uint32_t resume;   // the block after the call
};

struct td_open_calls {
	size_t count;
	struct td_open_call items[TD_SHORTCUT_DEPTH];
};

// Adds a plain call or tail call that has just opened a frame in `context`, above one in `caller`.
TD_MUST_USE struct td_error *td_shortcuts_learn(struct td_shortcuts *shortcuts,
						struct td_blocks *blocks,
						const struct td_transfer *transfer, uint32_t caller,
						uint32_t context);

// Takes transfers from `next` on, above a frame in `context`, and returns the first that it cannot
// take. It leaves alone a call of `max_length` instructions or more.
const struct td_transfer *td_shortcuts_take(struct td_shortcuts *shortcuts,
					    const struct td_transfer *next,
					    const struct td_transfer *end, uint32_t context,
					    uint64_t max_length, struct td_open_calls *ret);

// Brings the profile up to date, and forgets the shortcuts. They hold only while the frames below a
// context stay the same, so this is due before an era begins or a caller is revealed.
void td_shortcuts_settle(struct td_shortcuts *shortcuts);
void td_shortcuts_deinit(struct td_shortcuts *shortcuts);
