// Reads packets in order without any code, and keeps the state that they carry.
//
// Its time is what assigns runs to threads. It uses TSC and MTC packets but not CYC, whose value
// depends on a calibration: any reader of the same bytes must arrive at the same owner.
#pragma once

#include "trace/bundle/bundle.h"
#include "trace/pt/packet.h"

struct td_scanner {
	const uint8_t *at, *end;
	const struct td_clock *clock;
	unsigned errata;
	uint64_t reference_tsc; // see td_tsc_widen()
	enum td_packet_type latest;
	uint64_t last_ip;
	bool has_ip;   // the latest packet that can carry an address did
	unsigned bits; // from the latest MODE.Exec; 0 if there was none
	uint64_t tsc;  // 0 if unknown
	// The crystal clock, once a TMA has tied it to the TSC.
	uint64_t tma_tsc, crystal_ticks;
	uint32_t crystal, crystal_mask;
};

// Reads one packet, and moves past it unless it is TD_PACKET_BAD or TD_PACKET_CUT, as at the end.
struct td_packet td_scanner_next(struct td_scanner *scanner);

void td_scanner_apply_mtc(struct td_scanner *scanner, uint8_t payload);

// Gives the value of a TSC packet the upper bits that it lacks, from a whole TSC of about that
// time. A `reference` that is days away, or 0, changes nothing.
uint64_t td_tsc_widen(uint64_t tsc, uint64_t reference);

// The next MTC is due before this time. UINT64_MAX if none is.
uint64_t td_scanner_next_mtc(const struct td_scanner *scanner);

// Whether a TIP.PGE comes before any other branch, which shows that tracing is off.
bool td_scanner_awaits_enable(const struct td_scanner *scanner);

// At the end of a PSB+. Under erratum BDM70, one just before a TIP.PGE has a FUP although tracing
// is off. Nothing else looks like that, so it is forgotten for any processor.
bool td_scanner_drop_early_fup(struct td_scanner *scanner);

// The payload of a TMA packet that ties the crystal clock to `tsc`. It needs a `crystal_mask`.
uint64_t td_scanner_tma(const struct td_scanner *scanner);

enum td_header {
	TD_HEADER_CUT,
	TD_HEADER_BAD,
	TD_HEADER_TRACING_OFF,
	TD_HEADER_TRACING_ON, // at `last_ip`
};

// Reads the PSB+ that the scanner stands at. An OVF ends it too, and is left unread.
enum td_header td_scanner_read_header(struct td_scanner *scanner);
