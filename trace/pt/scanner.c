#include "trace/pt/scanner.h"

#include "trace/pt/errata.h"

#define REFERENCE_REACH ((int64_t)1 << 50)
#define CORRUPT_TMA_BYTES 8

uint64_t td_tsc_widen(uint64_t tsc, uint64_t reference)
{
	int64_t distance = (int64_t)((tsc - reference) << 8) >> 8;
	bool is_near = distance < REFERENCE_REACH && distance > -REFERENCE_REACH;
	return is_near && reference >= (uint64_t)REFERENCE_REACH ? reference + (uint64_t)distance :
								   tsc;
}

static uint32_t mtc_mask(const struct td_clock *clock)
{
	return (0x100U << (clock->mtc_period & 15)) - 1;
}

void td_scanner_apply_mtc(struct td_scanner *scanner, uint8_t payload)
{
	const struct td_clock *clock = scanner->clock;
	if (!scanner->crystal_mask)
		return;
	uint32_t crystal = (uint32_t)payload << (clock->mtc_period & 15);
	scanner->crystal_ticks += (crystal - scanner->crystal) & scanner->crystal_mask;
	scanner->crystal = crystal;
	scanner->crystal_mask = mtc_mask(clock);
	uint64_t tsc = scanner->tma_tsc + scanner->crystal_ticks * clock->ctc_ratio_numerator /
						  clock->ctc_ratio_denominator;
	scanner->tsc = TD_MAX(scanner->tsc, tsc);
}

static void apply_tma(struct td_scanner *scanner, uint64_t payload)
{
	if (!scanner->tsc || !scanner->clock->ctc_ratio_denominator)
		return;
	scanner->tma_tsc = scanner->tsc - (payload >> 24 & 0x1ff);
	scanner->crystal = payload & 0xffff;
	scanner->crystal_ticks = 0;
	// A TMA has only 16 bits to compare the first MTC with.
	scanner->crystal_mask = mtc_mask(scanner->clock) & 0xffff;
}

uint64_t td_scanner_tma(const struct td_scanner *scanner)
{
	uint64_t fast_ticks = scanner->crystal_ticks ? 0 : scanner->tsc - scanner->tma_tsc;
	return fast_ticks << 24 | (scanner->crystal & 0xffff);
}

uint64_t td_scanner_next_mtc(const struct td_scanner *scanner)
{
	const struct td_clock *clock = scanner->clock;
	if (!scanner->crystal_mask)
		return UINT64_MAX;
	uint64_t period = ((uint64_t)clock->ctc_ratio_numerator << (clock->mtc_period & 15)) /
			  clock->ctc_ratio_denominator;
	return scanner->tsc + period + 1;
}

static struct td_packet read_packet(const struct td_scanner *scanner)
{
	const uint8_t *at = scanner->at;
	struct td_packet packet = td_packet_read(at, scanner->end);
	if (TD_UNLIKELY(td_cyc_hides_overflow(at)) && scanner->errata & TD_SKD007 &&
	    scanner->end - at >= 3)
		return (struct td_packet){ TD_PACKET_DEBRIS, 1 };
	if (TD_UNLIKELY(packet.type == TD_PACKET_BAD) && scanner->errata & TD_SKZ84 &&
	    at[0] == 0x02 && at[1] == 0x73 && scanner->end - at >= CORRUPT_TMA_BYTES)
		return (struct td_packet){ TD_PACKET_DEBRIS, CORRUPT_TMA_BYTES };
	return packet;
}

struct td_packet td_scanner_next(struct td_scanner *scanner)
{
	struct td_packet packet = read_packet(scanner);
	scanner->latest = packet.type;
	switch (packet.type) {
	case TD_PACKET_BAD:
	case TD_PACKET_CUT:
		return packet;
	case TD_PACKET_TIP:
	case TD_PACKET_PGE:
	case TD_PACKET_PGD:
	case TD_PACKET_FUP:
		scanner->has_ip = td_packet_has_ip(scanner->at);
		scanner->last_ip = td_packet_ip(scanner->at, scanner->last_ip);
		break;
	case TD_PACKET_OVF:
		scanner->last_ip = 0;
		scanner->has_ip = false;
		break;
	case TD_PACKET_MODE_EXEC:
		scanner->bits = (unsigned)packet.payload;
		break;
	case TD_PACKET_TSC:
		scanner->tsc = td_tsc_widen(packet.payload, scanner->reference_tsc);
		scanner->crystal_mask = 0;
		break;
	case TD_PACKET_TMA:
		apply_tma(scanner, packet.payload);
		break;
	case TD_PACKET_MTC:
		td_scanner_apply_mtc(scanner, (uint8_t)packet.payload);
		break;
	default:
		break;
	}
	scanner->at += packet.size;
	return packet;
}

bool td_scanner_awaits_enable(const struct td_scanner *scanner)
{
	for (struct td_scanner ahead = *scanner;;) {
		enum td_packet_type type = td_scanner_next(&ahead).type;
		if (type == TD_PACKET_BAD || type == TD_PACKET_CUT || type == TD_PACKET_PSB ||
		    (td_packet_is_of_flow(type) && type != TD_PACKET_FUP))
			return type == TD_PACKET_PGE;
	}
}

bool td_scanner_drop_early_fup(struct td_scanner *scanner)
{
	if (!scanner->has_ip || !td_scanner_awaits_enable(scanner))
		return false;
	scanner->has_ip = false;
	scanner->last_ip = 0;
	return true;
}

enum td_header td_scanner_read_header(struct td_scanner *scanner)
{
	td_scanner_next(scanner);
	// An overflow can swallow the PSBEND.
	while (scanner->latest != TD_PACKET_PSBEND && read_packet(scanner).type != TD_PACKET_OVF) {
		switch (td_scanner_next(scanner).type) {
		case TD_PACKET_CUT:
			return TD_HEADER_CUT;
		case TD_PACKET_BAD:
		case TD_PACKET_TNT:
		case TD_PACKET_TIP:
		case TD_PACKET_PGE:
		case TD_PACKET_PGD:
		case TD_PACKET_PSB:
			return TD_HEADER_BAD;
		default:
			break;
		}
	}
	td_scanner_drop_early_fup(scanner);
	return scanner->has_ip ? TD_HEADER_TRACING_ON : TD_HEADER_TRACING_OFF;
}
