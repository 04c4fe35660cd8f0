// Intel PT packets, as the Intel SDM, volume 3, lays them out.
//
// This reads only what is needed around libipt: where segments begin, when tracing resumed, and
// where to take up again after an error. Callers keep 16 readable bytes after their data.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "trace/bundle/psb.h"

enum td_packet_type {
	TD_PACKET_BAD,	// no packet
	TD_PACKET_CUT,	// the data ends inside it
	TD_PACKET_IDLE, // PAD, CYC, CBR: nothing that we follow
	TD_PACKET_TNT,
	TD_PACKET_TIP,
	TD_PACKET_PGE,
	TD_PACKET_PGD,
	TD_PACKET_FUP,
	TD_PACKET_MODE_EXEC,
	TD_PACKET_MODE_TSX,
	TD_PACKET_PSB,
	TD_PACKET_PSBEND,
	TD_PACKET_PIP,
	TD_PACKET_VMCS,
	TD_PACKET_TSC,
	TD_PACKET_TMA,
	TD_PACKET_MTC,
	TD_PACKET_OVF,
	TD_PACKET_EVENT,  // PTWRITE, power events and the like
	TD_PACKET_NEWER,  // CFE, EVD and TRIG, which libipt 2.0 does not know
	TD_PACKET_DEBRIS, // what an erratum leaves of a packet. Only a scanner finds it
};

// Whether it says where execution went, or that this is not known.
static inline bool td_packet_is_of_flow(enum td_packet_type type)
{
	return (type >= TD_PACKET_TNT && type <= TD_PACKET_FUP) || type == TD_PACKET_OVF;
}

struct td_packet {
	enum td_packet_type type;
	uint8_t size;
	// TNT: the bits under their stop bit. TIP, PGE, PGD, FUP: nothing, see td_packet_ip().
	// NEWER: 1 if the next FUP belongs to it.
	uint64_t payload;
};

struct td_packet td_packet_read(const uint8_t *at, const uint8_t *end);

static inline uint64_t td_load_u64(const uint8_t *at)
{
	uint64_t value;
	memcpy(&value, at, sizeof(value));
	return value;
}

// For TIP, PGE, PGD and FUP.
static inline bool td_packet_has_ip(const uint8_t *at)
{
	return *at >> 5;
}

// The address in such a packet, given the one before. Without one, that is the result.
static inline uint64_t td_packet_ip(const uint8_t *at, uint64_t last_ip)
{
	static const uint64_t masks[8] = {
		[1] = 0xffff,	      [2] = 0xffffffff, [3] = UINT64_MAX,
		[4] = 0xffffffffffff, [6] = UINT64_MAX,
	};
	uint64_t bits = td_load_u64(at + 1), mask = masks[*at >> 5];
	// Form 3 has its sign extended, which does the shorter ones no harm.
	if (*at >> 5 != 6)
		bits = (uint64_t)((int64_t)(bits << 16) >> 16);
	return (last_ip & ~mask) | (bits & mask);
}

// Under erratum SKD007, an OVF can begin in the second byte of a CYC.
static inline bool td_cyc_hides_overflow(const uint8_t *at)
{
	return (td_load_u64(at) & 0xffff07) == 0xf30207;
}

// PAD, or a CYC that is beyond doubt.
static inline bool td_packet_is_filler(const uint8_t *at, enum td_packet_type type)
{
	return type == TD_PACKET_IDLE && at[0] != 0x02 && !td_cyc_hides_overflow(at);
}

// How many bits lie under the stop bit.
static inline unsigned td_tnt_count(uint64_t payload)
{
	return 63 - (unsigned)__builtin_clzll(payload);
}

// A TSC packet has only these bits of the counter.
#define TD_TSC_PACKET_MASK (((uint64_t)1 << 56) - 1)

// Room for what td_packet_write_start() writes.
#define TD_START_BYTES 48

// Writes a PSB+ that has tracing on at `ip`, so that it ends at `end`. Returns where it begins.
// A `tsc` of 0 is left out. `tma` is the payload of a TMA packet, or NULL.
uint8_t *td_packet_write_start(uint8_t *end, uint64_t ip, unsigned bits, uint64_t tsc,
			       const uint64_t *tma);
