#include "tests/sim/encoder.h"

#include <linux/perf_event.h>

#include "tests/sim/chance.h"

enum { TIP = 0x0d, PGE = 0x11, PGD = 0x01, FUP = 0x1d };
enum { TSX_OUT = 0x2099, TSX_IN = 0x2199, TSX_ABORT = 0x2299 };

#define TICKS_PER_CRYSTAL 100
#define MTC_PERIOD 3
#define SWITCH_TICKS 10000

const struct td_clock encoder_clock = { .time_mult = 1,
					.mtc_period = MTC_PERIOD,
					.ctc_ratio_numerator = TICKS_PER_CRYSTAL,
					.ctc_ratio_denominator = 1,
					.nominal_ratio = 24 };

static void put(struct encoder *encoder, uint64_t bytes, size_t size)
{
	td_write(&encoder->out, &bytes, size);
}

static void put_cycles(struct encoder *encoder, uint64_t cycles)
{
	put(encoder, (cycles & 31) << 3 | (cycles > 31 ? 7U : 3U), 1);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put(encoder, (cycles & 127) << 1 | (cycles > 127), 1);
}

// What may come before a packet.
static void pass_time(struct encoder *encoder)
{
	uint64_t *seed = &encoder->seed;
	uint64_t cycles = 1 + random_below(seed, one_in(seed, 500) ? 9000 :
						 one_in(seed, 4)   ? 200 :
								     30);
	cycles += cycles == 30; // after another CYC, its 0xf3 could pass for an OVF
	encoder->tsc += cycles;
	uint64_t crystal = encoder->tsc / TICKS_PER_CRYSTAL >> MTC_PERIOD;
	if (encoder->style.has_crystal && crystal != encoder->crystal)
		put(encoder, crystal << 8 | 0x59, 2);
	encoder->crystal = crystal;
	if (encoder->style.pads && one_in(seed, 16))
		put(encoder, 0, 1 + random_below(seed, 7));
	if (encoder->style.has_cycles)
		put_cycles(encoder, cycles);
}

static void put_time(struct encoder *encoder)
{
	put(encoder, encoder->tsc << 8 | 0x19, 8);
	uint64_t crystal = encoder->tsc / TICKS_PER_CRYSTAL;
	encoder->crystal = crystal >> MTC_PERIOD;
	if (!encoder->style.has_crystal)
		return;
	put(encoder, encoder->tsc % TICKS_PER_CRYSTAL << 40 | (crystal & 0xffff) << 16 | 0x7302, 7);
	put(encoder, 30 << 16 | 0x0302, 4); // CBR
}

static void put_ip(struct encoder *encoder, unsigned type, uint64_t ip)
{
	uint64_t change = ip ^ encoder->last_ip;
	unsigned form = !ip ? 0 : change >> 16 == 0 ? 1 : change >> 32 == 0 ? 2 : 3;
	put(encoder, ip << 8 | form << 5 | type, 1 + 2 * form);
	encoder->last_ip = ip ?: encoder->last_ip;
}

static void put_mode(struct encoder *encoder, unsigned bits)
{
	put(encoder, bits == 64 ? 0x0199 : 0x0299, 2);
	encoder->bits = bits;
}

static void put_paging(struct encoder *encoder)
{
	put(encoder, 0x1234504302, 8);
}

void encode_flush(struct encoder *encoder)
{
	uint64_t tnt = 1ULL << encoder->tnt_count | encoder->tnt;
	if (encoder->tnt_count) {
		pass_time(encoder);
		if (encoder->tnt_count > 6)
			put(encoder, tnt << 16 | 0xa302, 8);
		else
			put(encoder, tnt << 1, 1);
	}
	for (unsigned i = 0; i < encoder->deferred_count; i++) {
		pass_time(encoder);
		put_ip(encoder, TIP, encoder->deferred[i]);
	}
	encoder->tnt = encoder->tnt_count = encoder->deferred_count = 0;
}

static void add_bit(struct encoder *encoder, bool bit)
{
	encoder->tnt = encoder->tnt << 1 | bit;
	if (++encoder->tnt_count == (encoder->style.has_long_tnt ? 47 : 6))
		encode_flush(encoder);
}

// Without a change of mode or address space, it may be deferred.
static void add_tip(struct encoder *encoder, uint64_t ip)
{
	encoder->deferred[encoder->deferred_count++] = ip;
	if (!encoder->style.defers_tips || !encoder->tnt_count ||
	    encoder->deferred_count == TD_COUNT(encoder->deferred))
		encode_flush(encoder);
}

static void begin_event(struct encoder *encoder)
{
	encode_flush(encoder);
	pass_time(encoder);
}

static void put_far_target(struct encoder *encoder, uint64_t ip, unsigned bits)
{
	if (encoder->style.has_paging && one_in(&encoder->seed, 4))
		put_paging(encoder);
	if (bits != encoder->bits)
		put_mode(encoder, bits);
	pass_time(encoder);
	put_ip(encoder, TIP, ip);
}

void encode_sync_point(struct encoder *encoder, uint64_t address)
{
	if (encoder->out.size && encoder->out.size - encoder->psb_at < encoder->style.psb_period)
		return;
	encode_flush(encoder);
	encoder->psb_at = encoder->out.size;
	encoder->last_ip = encoder->return_count = 0;
	put(encoder, 0x8202820282028202, 8);
	put(encoder, 0x8202820282028202, 8);
	put_time(encoder);
	if (encoder->style.has_paging) {
		put_paging(encoder);
		put(encoder, encoder->is_in_transaction ? TSX_IN : TSX_OUT, 2);
	}
	put_mode(encoder, encoder->bits ?: 64);
	if (address)
		put_ip(encoder, FUP, address);
	put(encoder, 0x2302, 2);
}

void encode_enable(struct encoder *encoder, uint64_t address, unsigned bits)
{
	// Under erratum BDM70, a PSB+ here may have a FUP.
	size_t size = encoder->out.size;
	encode_sync_point(encoder, one_in(&encoder->seed, 2) ? address : 0);
	if (encoder->out.size != size)
		encoder->last_ip = 0;
	put_time(encoder);
	if (encoder->style.has_paging)
		put_paging(encoder);
	if (bits != encoder->bits)
		put_mode(encoder, bits);
	pass_time(encoder);
	put_ip(encoder, PGE, address);
}

void encode_disable(struct encoder *encoder, uint64_t address)
{
	begin_event(encoder);
	put_ip(encoder, PGD, address);
}

void encode_suspend(struct encoder *encoder, uint64_t from)
{
	begin_event(encoder);
	put_ip(encoder, FUP, from);
	encode_disable(encoder, 0);
}

void encode_interrupt(struct encoder *encoder, uint64_t from, uint64_t to, unsigned bits)
{
	begin_event(encoder);
	put_ip(encoder, FUP, from);
	put_far_target(encoder, to, bits);
}

void encode_transaction(struct encoder *encoder, uint64_t address)
{
	begin_event(encoder);
	encoder->is_in_transaction = !encoder->is_in_transaction;
	put(encoder, encoder->is_in_transaction ? TSX_IN : TSX_OUT, 2);
	put_ip(encoder, FUP, address);
}

void encode_abort(struct encoder *encoder)
{
	begin_event(encoder);
	encoder->is_in_transaction = false;
	put(encoder, TSX_ABORT, 2);
}

void encode_ptwrite(struct encoder *encoder, uint64_t address, uint64_t value)
{
	bool is_long = value > UINT32_MAX, has_fup = encoder->style.has_ptwrite_fups;
	begin_event(encoder);
	put(encoder, 0x1202U | (is_long ? 0x2000U : 0) | (has_fup ? 0x8000U : 0), 2);
	put(encoder, value, is_long ? 8 : 4);
	if (has_fup)
		put_ip(encoder, FUP, address);
}

static bool compress_return(struct encoder *encoder, uint64_t next)
{
	if (!encoder->style.compresses_returns || !encoder->return_count ||
	    encoder->returns[encoder->return_top % TD_COUNT(encoder->returns)] != next)
		return false;
	encoder->return_top--;
	encoder->return_count--;
	add_bit(encoder, true);
	return true;
}

void encode_exit(struct encoder *encoder, const struct td_block *block, uint64_t next,
		 unsigned bits)
{
	if (td_exit_is_call(block->exit)) {
		encoder->returns[++encoder->return_top % TD_COUNT(encoder->returns)] =
			td_block_end(block);
		encoder->return_count += encoder->return_count < TD_COUNT(encoder->returns);
	}
	if (block->exit == TD_EXIT_CONDITIONAL) {
		add_bit(encoder, next == block->target);
	} else if (block->exit == TD_EXIT_RETURN) {
		// With bits in hand, a decoder would take a return for a compressed one.
		if (!compress_return(encoder, next)) {
			add_tip(encoder, next);
			encode_flush(encoder);
		}
	} else if (block->exit >= TD_EXIT_FAR_CALL) {
		begin_event(encoder);
		put_far_target(encoder, next, bits);
	} else if (td_exit_needs_packet(block->exit)) {
		add_tip(encoder, next);
	} else if (block->exit == TD_EXIT_SET_CR3 && encoder->style.has_paging) {
		begin_event(encoder);
		put_paging(encoder);
	}
}

void encode_switch(struct encoder *encoder, struct td_writer *records, uint32_t pid, uint32_t tid,
		   bool is_out)
{
	struct {
		struct perf_event_header header;
		uint32_t other_pid, other_tid, pid, tid;
		uint64_t time_ns;
	} record = {
		{ PERF_RECORD_SWITCH_CPU_WIDE, is_out ? PERF_RECORD_MISC_SWITCH_OUT : 0, 32 },
		.pid = pid,
		.tid = tid,
		.time_ns = encoder->tsc + SWITCH_TICKS / 2,
	};
	td_write(records, &record, sizeof(record));
	encoder->tsc += SWITCH_TICKS;
	encoder->return_count = 0;
}
