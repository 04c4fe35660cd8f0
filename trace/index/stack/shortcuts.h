// Most calls return within a few hundred instructions, and leave no mark but in the profile. A
// shortcut lets a plain call from some context be taken with one look-up and no frame. So can a
// whole nest, once all its calls have shortcuts. What they ran is owed to the profile until the
// shortcuts are settled.
#pragma once

#include "trace/index/profile.h"
#include "trace/index/stack/nests.h"

#define TD_SHORTCUT_DEPTH 128
// Every frame of this many instructions is reported, so no shortcut may take its return.
#define TD_LONG_CALL 32768

struct td_shortcut;

// Set the first three members, and leave the rest zero.
struct td_shortcuts {
	struct td_profile *profile;
	struct td_blocks *blocks;
	const struct td_nests *nests;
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

// Those above a stack's top frame.
struct td_open_calls {
	uint32_t thread;
	uint64_t era_start;
	uint32_t context; // of the last, or else of that frame
	size_t count;
	struct td_open_call items[TD_SHORTCUT_DEPTH];
};

// Some transfers of a run, on their way through the shortcuts.
struct td_transfer_span {
	const struct td_transfer *next, *end;
	uint32_t base; // what their offsets count from
};

// Takes transfers for as long as they have shortcuts. It leaves alone a call of TD_LONG_CALL
// instructions or more.
void td_shortcuts_take(struct td_shortcuts *shortcuts, struct td_open_calls *open,
		       struct td_transfer_span *span);

// Gives the next transfer, which is no nest, a shortcut if it is a plain call or tail call that
// lacks one. Else `ret_is_new` is false.
TD_MUST_USE struct td_error *td_shortcuts_learn(struct td_shortcuts *shortcuts,
						const struct td_open_calls *open,
						const struct td_transfer *transfer,
						bool *ret_is_new);
// For a nest all of whose transfers they have just taken.
void td_shortcuts_learn_nest(struct td_shortcuts *shortcuts, const struct td_open_calls *open,
			     const struct td_transfer *nest);

// Call it before the open calls get frames.
void td_shortcuts_let_go(struct td_shortcuts *shortcuts, const struct td_open_calls *open);
// Call it after that, with the top frame's context, so that they can learn more. It may settle
// them.
TD_MUST_USE struct td_error *td_shortcuts_prepare(struct td_shortcuts *shortcuts, uint32_t context);

// Brings the profile up to date, and forgets the shortcuts. They hold only while the frames below a
// context stay the same, so this is due before an era begins or a caller is revealed.
void td_shortcuts_settle(struct td_shortcuts *shortcuts);
void td_shortcuts_deinit(struct td_shortcuts *shortcuts);
