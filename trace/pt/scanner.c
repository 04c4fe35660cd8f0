#include "trace/pt/scanner.h"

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

struct td_packet td_scanner_next(struct td_scanner *scanner)
{
	struct td_packet packet = td_packet_read(scanner->at, scanner->end);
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
		scanner->tsc = packet.payload;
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

enum td_header td_scanner_read_header(struct td_scanner *scanner)
{
	td_scanner_next(scanner);
	for (;;) {
		switch (td_scanner_next(scanner).type) {
		case TD_PACKET_PSBEND:
		case TD_PACKET_OVF: // an overflow can swallow the PSBEND
			return scanner->has_ip ? TD_HEADER_TRACING_ON : TD_HEADER_TRACING_OFF;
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
}
