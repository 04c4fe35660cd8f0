// The PT packets that the software backends write, as the Intel SDM, volume 3, lays them out.
//
// libipt's encoder is a call and a switch for each packet, and cannot write across a ring's wrap.
#pragma once

#include <stdint.h>

struct td_encoded {
	uint64_t bytes; // little-endian
	unsigned size;
};

enum td_ip_opcode { TD_OP_PGD = 0x01, TD_OP_TIP = 0x0d, TD_OP_PGE = 0x11, TD_OP_FUP = 0x1d };

#define TD_HALF_PSB ((struct td_encoded){ 0x8202820282028202, 8 })
#define TD_PSBEND ((struct td_encoded){ 0x2302, 2 })
#define TD_PGD_WITHOUT_IP ((struct td_encoded){ TD_OP_PGD, 1 })
// As a last IP, this is far from any canonical address, so that nothing is compressed.
#define TD_NO_LAST_IP (UINT64_C(1) << 55)

static inline struct td_encoded td_encode_ip(enum td_ip_opcode opcode, uint64_t ip, uint64_t last)
{
	unsigned words = (ip ^ last) >> 32 ? 3 : (ip ^ last) >> 16 ? 2 : 1;
	return (struct td_encoded){ ip << 8 | words << 5 | opcode, 1 + 2 * words };
}

// Up to six branches under a stop bit. Without any, the size is 0.
static inline struct td_encoded td_encode_tnt(unsigned branches)
{
	return (struct td_encoded){ branches << 1, branches > 1 };
}

static inline struct td_encoded td_encode_tsc(uint64_t tsc)
{
	return (struct td_encoded){ tsc << 8 | 0x19, 8 };
}

static inline struct td_encoded td_encode_ptw(uint32_t value)
{
	return (struct td_encoded){ (uint64_t)value << 16 | 0x1202, 6 };
}

static inline struct td_encoded td_encode_mode(unsigned bits)
{
	return (struct td_encoded){ bits == 64 ? 0x0199 : 0x0299, 2 };
}
