// Restartable sequences. The kernel aborts one by the address at which a thread was interrupted,
// which is in the cache. So each fragment of a sequence is made a sequence of its own.
//
// Nothing declares them beforehand. They are recognised as all their users write them: the address
// of a descriptor is loaded just before the code that it describes.
#pragma once

#include <linux/rseq.h>

#include "collector/translator/runtime/code/decode.h"
#include "collector/translator/runtime/code/emit.h"

struct td_sequence {
	uint64_t start, end, abort;
	uint32_t signature;
};

// These two need the lock.
void td_sequences_notice(const struct td_guest_instruction *instruction);
// Begins a fragment in a sequence, and leaves both registers loaded. The caller sets the
// descriptor's `post_commit_offset`.
struct rseq_cs *td_sequence_begin(const struct td_sequence *sequence, uint64_t start);

// The one that holds an address, or NULL.
const struct td_sequence *td_sequence_at(uint64_t address);
