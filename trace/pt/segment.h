// Segments: the packets from one PSB to the next. Each decodes alone.
#pragma once

#include "trace/pt/scanner.h"
#include "trace/pt/source.h"

// So many instructions from a block of the flow on. All zeroes stands for the whole flow.
struct td_prefix {
	uint32_t block;
	uint64_t instructions;
};

struct td_segment {
	const struct td_track *track;
	uint64_t begin, end;	    // offsets
	uint64_t next;		    // where the next one begins; the track's size if none does
	const struct td_loss *loss; // what ends this one before `next`, or NULL
	// Decoded alone, a segment would run on into the next one's code until a branch needs a
	// packet. So when its packets are used up, it ends where the next one begins.
	bool has_stop_ip;
	uint64_t stop_ip;
	uint64_t next_tsc;	 // when the next one begins, or 0
	struct td_prefix needed; // libipt may stop after this
};

// `begin` is the offset of a PSB.
struct td_segment td_segment_at(const struct td_track *track, uint64_t begin);

// A scanner at the segment's PSB.
struct td_scanner td_segment_scanner(const struct td_segment *segment);
