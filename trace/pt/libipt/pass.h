// A pass of libipt: from a PSB+, real or of our making, to the segment's end or the first error.
#pragma once

#include "trace/pt/decoder.h"
#include "trace/pt/libipt/config.h"
#include "trace/pt/libipt/old_packets.h"

// How one pass of libipt ended.
enum td_pass_outcome {
	TD_PASS_GO_ON,
	TD_PASS_FINISHED,
	TD_PASS_RESTART,   // where the scanner stands
	TD_PASS_SKIP_CODE, // the packets can be trusted, but not followed
	TD_PASS_SKIP_SEGMENT,
};

struct td_pass {
	struct td_decoder *decoder;
	const struct td_segment *segment;
	struct td_flow *flow;
	const struct td_block *blocks;
	bool with_ticks;
	struct td_scanner scanner;  // never ahead of the packets that libipt has used
	struct td_old_packets copy; // of the segment: what libipt reads

	struct pt_insn_decoder *ipt;
	int status;
	enum td_pass_outcome outcome;
	const uint8_t *origin;	// where in the track libipt's offset 0 would be
	const uint8_t *told;	// its position before the latest event
	const uint8_t *retaken; // the latest FUP or OVF that a pass began at
	struct pt_conf_addr_filter filter;
	unsigned bits;
	const struct td_region *region; // the one read last
	uint64_t holds_from, holds_for; // the addresses at which an instruction is surely its
	bool tracing;
	bool missed_mode; // it has changed, and libipt does not know

	uint32_t open_block; // the one being run through, or TD_NO_BLOCK
	unsigned open_count;
	// Brent's cycle detection, over the blocks since the last one that used a packet.
	uint32_t loop_anchor;
	uint64_t loop_steps;
	size_t last_error;  // index of its mark
	uint64_t delivered; // of the instructions that the segment needs, at least
};

// Follows the packets from the PSB+ at `start`, in the copy, until the outcome changes.
TD_MUST_USE struct td_error *td_pass_follow(struct td_pass *pass, const uint8_t *start);

// Where libipt has got to in the track. It reads ahead to the next packet that matters.
const uint8_t *td_pass_position(const struct td_pass *pass);

// The scanner stands where tracing goes on.
TD_MUST_USE struct td_error *td_pass_begin_run(struct td_pass *pass, enum td_mark_kind kind);

// Whether the run has other address filters than libipt was given.
bool td_pass_filter_has_changed(const struct td_pass *pass);

// Each puts what has run of the open block into the flow. The last two then add a mark.
TD_MUST_USE struct td_error *td_pass_close_block(struct td_pass *pass);
TD_MUST_USE struct td_error *td_pass_mark(struct td_pass *pass, struct td_mark what);
TD_MUST_USE struct td_error *td_pass_mark_error(struct td_pass *pass, enum td_cause cause,
						uint64_t address);

// Marks a gap, and sets the outcome by its cause.
TD_MUST_USE struct td_error *td_pass_give_up(struct td_pass *pass, enum td_cause cause,
					     uint64_t address);

static inline unsigned td_libipt_bits(enum pt_exec_mode mode)
{
	return mode == ptem_64bit ? 64 : mode == ptem_32bit ? 32 : 16;
}
