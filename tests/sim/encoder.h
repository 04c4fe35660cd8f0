// Writes the packets that a processor would, in any of its styles.
#pragma once

#include "base/writer.h"
#include "trace/pt/blocks.h"

struct style {
	bool has_cycles;  // a CYC before each packet that can have one
	bool has_crystal; // MTC and TMA
	bool pads, has_long_tnt, defers_tips, compresses_returns;
	bool has_paging; // a PIP in each PSB+, and at some far branches and interrupts
	bool has_ptwrite, has_ptwrite_fups;
	unsigned psb_period; // bytes
};

// The clock that MTC and TMA packets count by.
extern const struct td_clock encoder_clock;

// Set the first three members, and leave the rest zero.
struct encoder {
	struct style style;
	uint64_t seed;
	uint64_t tsc;
	struct td_writer out;

	size_t psb_at;
	uint64_t last_ip, crystal;
	unsigned bits;
	bool is_in_transaction;
	uint64_t tnt;
	unsigned tnt_count;
	uint64_t deferred[48];
	unsigned deferred_count;
	uint64_t returns[64];
	unsigned return_top, return_count;
};

void encode_enable(struct encoder *encoder, uint64_t address, unsigned bits);
// An `address` of 0 is left out.
void encode_disable(struct encoder *encoder, uint64_t address);
// Both come before the instruction at `from`.
void encode_suspend(struct encoder *encoder, uint64_t from);
void encode_interrupt(struct encoder *encoder, uint64_t from, uint64_t to, unsigned bits);
// Begins a transaction before the instruction at `address`, or commits the one that is open.
void encode_transaction(struct encoder *encoder, uint64_t address);
// Makes the interrupt that is encoded next the abort of the open transaction.
void encode_abort(struct encoder *encoder);
// The PTWRITE at `address` has run.
void encode_ptwrite(struct encoder *encoder, uint64_t address, uint64_t value);

// A block has run, and the next one is at `next`.
void encode_exit(struct encoder *encoder, const struct td_block *block, uint64_t next,
		 unsigned bits);
// A PSB+, if one is due. The instruction at `address` is the next; with 0, tracing is off.
void encode_sync_point(struct encoder *encoder, uint64_t address);
// Writes perf's record of a context switch to `records`. Tracing is off.
void encode_switch(struct encoder *encoder, struct td_writer *records, uint32_t pid, uint32_t tid,
		   bool is_out);
// Writes what is held back.
void encode_flush(struct encoder *encoder);
