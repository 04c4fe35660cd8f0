// The state of the walk through one segment, which the walker's files take turns to advance.
#pragma once

#include "trace/pt/decoder.h"

// As in the processor, and in libipt.
#define TD_RETURN_STACK_DEPTH 64

// So many calls may come between two calls of td_walk_make_room().
#define TD_RETURNS_ROOM 512

// Where an empty stack has its top.
#define TD_RETURNS_BOTTOM (TD_RETURN_STACK_DEPTH + 1)

// The stack ends at the first TD_NO_NODE from the top. Each call writes one, as far below itself
// as the stack is deep.
struct td_returns {
	uint32_t context; // of its nodes
	uint32_t *top;
	uint32_t nodes[4 * TD_RETURNS_ROOM];
};

static inline void td_returns_clear(struct td_returns *returns)
{
	returns->top = returns->nodes + TD_RETURNS_BOTTOM;
	*returns->top = TD_NO_NODE;
}

struct td_walk {
	struct td_decoder *decoder;
	const struct td_segment *segment;
	struct td_scanner scanner;
	bool is_stuck;	 // at something that only libipt knows
	bool lacks_code; // that is why it is stuck
	bool is_tracing;
	bool may_see_tma;  // there was a TSC since the last one
	uint64_t last_tsc; // of a TSC packet
	// The next block to run. It enters the flow only when a packet shows that it did.
	uint64_t address;
	unsigned bits;
	struct td_returns *returns;
};

static inline struct td_error *td_walk_give_up(struct td_walk *walk)
{
	walk->is_stuck = true;
	return NULL;
}

// steps.c

// Any packet about time is TD_PACKET_IDLE, or TD_PACKET_BAD if libipt may make more of it.
enum td_packet_type td_walk_read(struct td_walk *walk, bool allows_cbr);
// The next packet that is not about time.
enum td_packet_type td_walk_next(struct td_walk *walk, bool allows_cbr);
enum td_packet_type td_walk_peek(const struct td_walk *walk);

// Makes room for TD_RETURNS_ROOM strides. A walk that yields far more blocks than it reads packets
// may be in an endless loop, and gets stuck.
TD_MUST_USE struct td_error *td_walk_make_room(struct td_walk *walk);

TD_MUST_USE struct td_error *td_walk_push(struct td_walk *walk, const struct td_block *call);

// Of the flow's last instruction.
uint64_t td_walk_last_address(const struct td_walk *walk);

// Where to stop on the way to the next branch that needs a packet. No code lies at TD_NOWHERE.
#define TD_NOWHERE UINT64_MAX
struct td_goal {
	uint64_t before;    // an instruction
	uint64_t branch_to; // after a direct branch to this address
	bool after_cr3, after_ptwrite;
};

// Runs blocks without packets. `ret_last` is the one that ended the way, or NULL if that ended
// before the goal's instruction or got stuck.
TD_MUST_USE struct td_error *td_walk_to(struct td_walk *walk, struct td_goal goal,
					const struct td_block **ret_last);
// The same up to an instruction. It gets stuck at a branch that needs a packet.
TD_MUST_USE struct td_error *td_walk_until(struct td_walk *walk, uint64_t address);

// Goes on at the address of the packet just read.
TD_MUST_USE struct td_error *td_walk_arrive(struct td_walk *walk);

// branches.c

struct td_batch_use {
	ptrdiff_t bits, tips;
	bool meets_gap; // code is missing, or a return's address is unknown
};

// Follows the decoder's batch, which was read from `packets`.
TD_MUST_USE struct td_error *td_walk_batch(struct td_walk *walk, const uint8_t *packets,
					   struct td_batch_use *ret);

// repeats.c

// Takes phrases from `*at` on, and moves that past them. Then it counts a sighting of the packets
// that follow.
TD_MUST_USE struct td_error *td_walk_phrases(struct td_walk *walk, const uint8_t **at,
					     const uint8_t *end, struct td_phrase_miss *ret);
// As td_walk_batch(), and makes a phrase of the `size` bytes of packets if they are fit for one.
TD_MUST_USE struct td_error *td_walk_new_phrase(struct td_walk *walk, const uint8_t *packets,
						size_t size, const struct td_phrase_miss *miss,
						struct td_batch_use *ret);

// supply.c

// Follows TNT and TIP packets, with the timing packets among them, up to any other.
TD_MUST_USE struct td_error *td_walk_branches(struct td_walk *walk);

// gaps.c

// Passes over what belongs to no listed process.
TD_MUST_USE struct td_error *td_walk_skip_strangers(struct td_walk *walk);
// Marks a gap at the walk's address, and passes over it. The scanner stands after the last packet
// that the flow has used, wholly or in part.
TD_MUST_USE struct td_error *td_walk_skip_gap(struct td_walk *walk, enum td_cause cause);
