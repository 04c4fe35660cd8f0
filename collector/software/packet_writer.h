// Writes one thread's PT packets. It runs inside traced programs, so it needs no libc and no
// thread-local storage. Time and the choice of packets are the caller's.
#pragma once

#include <stdbool.h>

#include "collector/software/packets.h"

#define TD_NO_BRANCHES 1 // a stop bit alone
#define TD_FULL_TNT 0x40
#define TD_PACKET_INLINE static inline __attribute__((always_inline))

// Up to 8 bytes past the head may be overwritten.
struct td_packet_writer {
	uint8_t *data;
	uint64_t mask; // a ring's size less one, or all ones for a plain buffer
	uint64_t head; // the bytes ever written
	uint64_t last_ip;
	unsigned branches; // those that fill no packet yet, under a stop bit
};

TD_PACKET_INLINE void td_put_packet(struct td_packet_writer *writer, struct td_encoded packet)
{
	uint64_t offset = writer->head & writer->mask;
	if (__builtin_expect(offset + sizeof(packet.bytes) <= writer->mask, 1))
		__builtin_memcpy(writer->data + offset, &packet.bytes, sizeof(packet.bytes));
	else
		for (unsigned i = 0; i < packet.size; i++)
			writer->data[(offset + i) & writer->mask] =
				(uint8_t)(packet.bytes >> 8 * i);
	writer->head += packet.size;
}

TD_PACKET_INLINE void td_flush_branches(struct td_packet_writer *writer)
{
	td_put_packet(writer, td_encode_tnt(writer->branches));
	writer->branches = TD_NO_BRANCHES;
}

TD_PACKET_INLINE void td_put_branch(struct td_packet_writer *writer, bool taken)
{
	writer->branches = writer->branches << 1 | taken;
	if (writer->branches >= TD_FULL_TNT)
		td_flush_branches(writer);
}

TD_PACKET_INLINE void td_put_ip(struct td_packet_writer *writer, enum td_ip_opcode opcode,
				uint64_t ip)
{
	td_flush_branches(writer);
	td_put_packet(writer, td_encode_ip(opcode, ip, writer->last_ip));
	writer->last_ip = ip;
}

// A `tsc` of 0 writes none, here and below.
TD_PACKET_INLINE void td_put_time(struct td_packet_writer *writer, uint64_t tsc)
{
	td_flush_branches(writer);
	if (tsc)
		td_put_packet(writer, td_encode_tsc(tsc));
}

// An `ip` of 0 means that tracing is off. No later return may be compressed against an earlier
// call.
static inline void td_put_psb(struct td_packet_writer *writer, uint64_t tsc, unsigned bits,
			      uint64_t ip)
{
	td_flush_branches(writer);
	writer->last_ip = TD_NO_LAST_IP;
	td_put_packet(writer, TD_HALF_PSB);
	td_put_packet(writer, TD_HALF_PSB);
	td_put_time(writer, tsc);
	td_put_packet(writer, td_encode_mode(bits));
	if (ip)
		td_put_ip(writer, TD_OP_FUP, ip);
	td_put_packet(writer, TD_PSBEND);
}

// Tracing goes off at the next far branch, such as a system call.
static inline void td_put_disable(struct td_packet_writer *writer, uint64_t tsc)
{
	td_put_time(writer, tsc);
	td_put_packet(writer, TD_PGD_WITHOUT_IP);
}

// Tracing goes off just before the instruction at `ip`.
static inline void td_put_suspend(struct td_packet_writer *writer, uint64_t tsc, uint64_t ip)
{
	td_put_time(writer, tsc);
	td_put_ip(writer, TD_OP_FUP, ip);
	td_put_packet(writer, TD_PGD_WITHOUT_IP);
}
