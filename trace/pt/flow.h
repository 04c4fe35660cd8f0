// A decoded segment: the blocks that ran, and marks for what happened between them.
#pragma once

#include "trace/pt/source.h"

enum td_mark_kind {
	// These two say whose blocks and marks follow. Every flow begins with a TD_MARK_SYNC.
	TD_MARK_SYNC,
	TD_MARK_ENABLE, // tracing went on, or took up again after a gap

	TD_MARK_DISABLE,   // the last instruction left the traced code, as a system call does
	TD_MARK_SUSPEND,   // tracing went off from outside, before `address`
	TD_MARK_INTERRUPT, // control was taken away before `address`, with tracing on
	TD_MARK_ERROR,
	TD_MARK_PTWRITE,     // `value` is the payload
	TD_MARK_POWER,	     // `cause` is libipt's event type; `value` is the state or the hints
	TD_MARK_TRANSACTION, // `cause` is an enum td_transaction
};

enum td_transaction { TD_TRANSACTION_BEGIN, TD_TRANSACTION_COMMIT, TD_TRANSACTION_ABORT };

// Why there is a gap.
enum td_cause {
	TD_CAUSE_UNMAPPED,
	TD_CAUSE_MISSING_MODULE,
	TD_CAUSE_BAD_INSTRUCTION,
	TD_CAUSE_UNKNOWN_RETURN,
	TD_CAUSE_MISMATCH,
	TD_CAUSE_BAD_PACKET,
	TD_CAUSE_ENDLESS_LOOP,
	TD_CAUSE_OVERFLOW,
	TD_CAUSE_LOST_DATA,
	TD_CAUSE_LOST_SWITCHES,
	TD_CAUSE_COUNT,
};

struct td_mark {
	uint32_t position; // how many blocks come before it
	uint8_t kind;
	uint8_t cause;
	uint32_t process; // SYNC, ENABLE: the owner's, or TD_NONE. ERROR: the missing module
	uint64_t address; // 0 if unknown
	uint64_t value;	  // SYNC, ENABLE: the TSC, or 0. ERROR: the bytes passed over or lost
	uint64_t tid;	  // SYNC, ENABLE
	uint64_t offset;  // ERROR: where in the track
};

// From the block at `position` on, it was this late.
struct td_tick {
	uint32_t position;
	uint64_t tsc;
};

// From the stride at `first` on, the flow has the strides of a phrase: see walker/phrases.h.
struct td_repeat {
	uint32_t first, phrase;
};

struct td_flow {
	TD_VEC(uint32_t) blocks;
	// The same blocks may be given as strides instead: see strides.h.
	TD_VEC(uint32_t) strides;
	size_t stride_blocks;
	TD_VEC(struct td_repeat) repeats; // in order; no mark lies within one
	TD_VEC(struct td_mark) marks;
	TD_VEC(struct td_tick) ticks; // only if asked for; the times rise
	uint64_t unattributed_bytes;
	uint64_t doubtful_runs; // the clock was too coarse to be sure of their owner
	bool is_walked;		// the fast walker made it, not libipt
	bool is_partial;	// it ends somewhere after the segment's `needed`
};

// Keeps the memory.
void td_flow_clear(struct td_flow *flow);
void td_flow_deinit(struct td_flow *flow);

static inline size_t td_flow_length(const struct td_flow *flow)
{
	return flow->blocks.count + flow->stride_blocks;
}

// Appends a mark after the blocks so far.
TD_MUST_USE struct td_error *td_flow_mark(struct td_flow *flow, struct td_mark mark);

static inline bool td_mark_has_owner(const struct td_mark *mark)
{
	return mark->kind <= TD_MARK_ENABLE;
}
