// A phrase: some packets that keep coming from the same place, and all that following them does.
// One look-up then stands for dozens of edges. Not thread-safe.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

// So many bytes tell one phrase from another. It uses most of them.
#define TD_PHRASE_BYTES 64
// At most so many return addresses are taken off the stack, and so many left on it.
#define TD_PHRASE_RETURNS 8

// All that a phrase depends on, but for the return stack.
struct td_phrase_key {
	uint64_t packets[TD_PHRASE_BYTES / sizeof(uint64_t)];
	uint64_t upper_ip; // the bits of the last IP that a TIP may keep
	uint32_t node;
	uint32_t epoch;
};

struct td_phrase {
	struct td_phrase_key key;
	uint32_t popped[TD_PHRASE_RETURNS]; // nodes, with the top last; TD_NO_NODE for any
	uint32_t pushed[TD_PHRASE_RETURNS];
	uint64_t last_ip; // at its end, if it has a TIP
	uint32_t next;	  // a node
	uint32_t first_stride;
	uint16_t stride_count, block_count;
	uint8_t size; // of its packets
	uint8_t pops, pushes;
	uint8_t height; // how far the stack rose above its start
	bool has_tip;
};

// Those of a hash lie in the TD_PHRASE_PROBES slots from its home on.
#define TD_PHRASE_PROBES 4
#define TD_PHRASE_SLOTS (1 << 16)

struct td_phrase_slot {
	uint16_t tag, number; // of a phrase; the tag is 0 in a free slot
	uint16_t sighted_tag, sightings;
};

// All zeroes is an empty table.
struct td_phrases {
	TD_VEC(struct td_phrase) list;
	TD_VEC(uint32_t) strides; // of one after another
	struct td_phrase_slot *slots;
	uint32_t epoch;	     // phrases of an earlier one are never found
	uint32_t generation; // how often it was emptied
};

// Packets for which there is no phrase.
struct td_phrase_miss {
	struct td_phrase_key key;
	uint64_t hash;
	bool wants_phrase;
};

TD_MUST_USE struct td_error *td_phrases_prepare(struct td_phrases *phrases);
// Leaves it empty.
void td_phrases_deinit(struct td_phrases *phrases);

// It then takes no more.
bool td_phrases_are_full(const struct td_phrases *phrases);

// For when a node may have come to mean other code. Their numbers and strides stay.
static inline void td_phrases_outdate(struct td_phrases *phrases)
{
	phrases->epoch++;
}

static inline struct td_phrase_slot *td_phrases_home(const struct td_phrases *phrases,
						     uint64_t hash)
{
	return &phrases->slots[hash % TD_PHRASE_SLOTS];
}

static inline uint16_t td_phrase_tag(uint64_t hash)
{
	return (uint16_t)(hash >> 48) | 1;
}

// Fills in the rest of a miss that has its key and hash.
void td_phrases_count(struct td_phrases *phrases, struct td_phrase_miss *miss);

// For a miss that wants it. This sets `key` and `first_stride`.
TD_MUST_USE struct td_error *td_phrases_add(struct td_phrases *phrases,
					    const struct td_phrase_miss *miss,
					    struct td_phrase *phrase, const uint32_t *strides);
