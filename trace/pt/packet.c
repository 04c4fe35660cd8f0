#include "trace/pt/packet.h"

#define PSB_HALF 0x8202820282028202

static struct td_packet packet(enum td_packet_type type, unsigned size, uint64_t payload)
{
	return (struct td_packet){ type, (uint8_t)size, payload };
}

// Those that begin with 0x02.
static struct td_packet read_extended(const uint8_t *at, const uint8_t *end)
{
	uint64_t payload = td_load_u64(at + 2);
	switch (at[1]) {
	case 0x82:
		if (end - at >= TD_PSB_BYTES &&
		    (td_load_u64(at) != PSB_HALF || td_load_u64(at + 8) != PSB_HALF))
			break;
		return packet(TD_PACKET_PSB, TD_PSB_BYTES, 0);
	case 0x23:
		return packet(TD_PACKET_PSBEND, 2, 0);
	case 0xa3:
		payload &= 0xffffffffffff;
		return packet(payload > 1 ? TD_PACKET_TNT : TD_PACKET_BAD, 8, payload);
	case 0x43:
		return packet(TD_PACKET_PIP, 8, 0);
	case 0xc8:
		return packet(TD_PACKET_VMCS, 7, 0);
	case 0x73: // the crystal clock in bits 0-15, the fast counter in bits 24-32
		return packet(payload & 0xfe00ff0000 ? TD_PACKET_BAD : TD_PACKET_TMA, 7, payload);
	case 0xf3:
		return packet(TD_PACKET_OVF, 2, 0);
	case 0x03: // CBR
		return packet(TD_PACKET_IDLE, 4, 0);
	case 0x83: // TraceStop
	case 0x62: // EXSTOP
	case 0xe2:
		return packet(TD_PACKET_EVENT, 2, 0);
	case 0x22: // PWRE
		return packet(TD_PACKET_EVENT, 4, 0);
	case 0xa2: // PWRX
		return packet(TD_PACKET_EVENT, 7, 0);
	case 0xc2: // MWAIT
	case 0x32: // PTW of 8 bytes
	case 0xb2:
		return packet(TD_PACKET_EVENT, 10, 0);
	case 0x12: // PTW of 4 bytes
	case 0x92:
		return packet(TD_PACKET_EVENT, 6, 0);
	case 0x13: // CFE
		return packet(TD_PACKET_NEWER, 4, at[2] >> 7);
	case 0x53: // EVD
		return packet(TD_PACKET_NEWER, 11, 0);
	case 0xc3: // MNT
		return packet(at[2] == 0x88 ? TD_PACKET_EVENT : TD_PACKET_BAD, 11, 0);
	default:
		break;
	}
	return packet(TD_PACKET_BAD, 2, 0);
}

static struct td_packet read_with_ip(enum td_packet_type type, uint8_t header)
{
	static const uint8_t sizes[8] = { 1, 3, 5, 7, 7, 0, 9, 0 };
	unsigned size = sizes[header >> 5];
	return size ? packet(type, size, 0) : packet(TD_PACKET_BAD, 1, 0);
}

static struct td_packet read_cycles(const uint8_t *at)
{
	unsigned size = 1;
	for (bool more = *at & 4; more; more = at[size++] & 1) {
		if (size == 9)
			return packet(TD_PACKET_BAD, size, 0);
	}
	return packet(TD_PACKET_IDLE, size, 0);
}

static struct td_packet read_mode(uint8_t mode)
{
	if (mode >> 5 == 1)
		return packet(TD_PACKET_MODE_TSX, 2, mode & 3);
	if (mode >> 5 || (mode & 3) == 3)
		return packet(TD_PACKET_BAD, 2, 0);
	return packet(TD_PACKET_MODE_EXEC, 2, mode & 1 ? 64 : mode & 2 ? 32 : 16);
}

static struct td_packet read_any(const uint8_t *at, const uint8_t *end)
{
	if (*at == 0)
		return packet(TD_PACKET_IDLE, 1, 0);
	if (*at == 2)
		return read_extended(at, end);
	if (!(*at & 1))
		return packet(TD_PACKET_TNT, 1, *at >> 1);
	if (*at & 2)
		return read_cycles(at);
	switch (*at & 0x1f) {
	case 0x0d:
		return read_with_ip(TD_PACKET_TIP, *at);
	case 0x11:
		return read_with_ip(TD_PACKET_PGE, *at);
	case 0x01:
		return read_with_ip(TD_PACKET_PGD, *at);
	case 0x1d:
		return read_with_ip(TD_PACKET_FUP, *at);
	default:
		break;
	}
	if (*at == 0x99)
		return read_mode(at[1]);
	if (*at == 0x19)
		return packet(TD_PACKET_TSC, 8, td_load_u64(at) >> 8);
	if (*at == 0xd9) // TRIG, perhaps with a count of instructions
		return packet(TD_PACKET_NEWER, at[1] & 0x40 ? 5 : 3, at[1] >> 7);
	if (*at == 0x59)
		return packet(TD_PACKET_MTC, 2, at[1]);
	return packet(TD_PACKET_BAD, 1, 0);
}

struct td_packet td_packet_read(const uint8_t *at, const uint8_t *end)
{
	struct td_packet result = read_any(at, end);
	return result.size > end - at ? packet(TD_PACKET_CUT, 0, 0) : result;
}

static uint8_t *prepend(uint8_t *end, uint64_t bytes, size_t size)
{
	return memcpy(end - size, &bytes, size);
}

uint8_t *td_packet_write_start(uint8_t *end, uint64_t ip, unsigned bits, uint64_t tsc,
			       const uint64_t *tma)
{
	uint8_t *at = prepend(end, 0x2302, 2);	   // PSBEND
	at = prepend(prepend(at, ip, 8), 0xdd, 1); // FUP
	at = prepend(at, bits == 64 ? 0x0199 : bits == 32 ? 0x0299 : 0x0099, 2);
	if (tma)
		at = prepend(at, *tma << 16 | 0x7302, 7);
	if (tsc)
		at = prepend(at, tsc << 8 | 0x19, 8);
	return prepend(prepend(at, PSB_HALF, 8), PSB_HALF, 8);
}
