#include "collector/translator/repack.h"

#include <immintrin.h>
#include <string.h>

#include "base/macros.h"
#include "collector/translator/protocol.h"
#include "trace/bundle/psb.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define TNT_BRANCHES 6
#define OPCODE_MASK 0x1f
#define FULL_TIP (3 << 5 | TD_OP_TIP)
#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
// Decoders take the last address to be 0 after a PSB. This bit keeps the next one whole as well.
#define AFTER_PSB (ADDRESS_MASK + 1)

enum { EXTENDED = 0x02, TSC = 0x19 };

static uint64_t load(const uint8_t *bytes, size_t size)
{
	uint64_t word = 0;
	memcpy(&word, bytes, size);
	return word;
}

// Where PDEP and PEXT are microcode, a packet at a time is faster.
static bool has_fast_bit_moves(void)
{
	return __builtin_cpu_supports("bmi2") && !__builtin_cpu_is("amdfam15h") &&
	       !__builtin_cpu_is("amdfam17h");
}

// Nearly all input is a few TNTs and then a whole TIP, in numbers that no branch predictor can
// guess. Each round takes such a group, or eight TNTs, without a branch. It stops at anything else.
__attribute__((target("bmi,bmi2,popcnt"))) static const uint8_t *repack_groups(
	struct td_packet_writer *dense, const uint8_t *in, const uint8_t *end)
{
	uint8_t *out = dense->data + dense->head;
	uint64_t count = 31 - (unsigned)__builtin_clz(dense->branches);
	// Here they have no stop bit, and the bits above `count` mean nothing.
	uint64_t branches = dense->branches, last_ip = dense->last_ip;
	while (end - in >= 16) {
		uint64_t word = load(in, 8), run_bits = _tzcnt_u64(word & EACH_BYTE(1));
		uint64_t has_tip = (run_bits >> 6) - 1; // all ones, or 0
		uint64_t tip = load(in + run_bits / 8, 8);
		// In each byte, the bits between the stop bit and bit 0.
		uint64_t mask = _bzhi_u64(word, run_bits) >> 1 & EACH_BYTE(0x7e);
		mask |= mask >> 1 & EACH_BYTE(0x7e);
		mask |= mask >> 2 & EACH_BYTE(0x3e);
		mask |= mask >> 4 & EACH_BYTE(0x0e);
		if (TD_UNLIKELY(_bzhi_u64(~mask & EACH_BYTE(2), run_bits) ||
				(uint8_t)((tip ^ FULL_TIP) & has_tip)))
			break;
		in += run_bits / 8 + (has_tip & 7);

		uint64_t added = (uint64_t)_mm_popcnt_u64(mask);
		branches = branches << added |
			   _pext_u64(__builtin_bswap64(word), __builtin_bswap64(mask));
		count += added;
		uint64_t full = count * 43 >> 8; // a sixth, as far as it can count
		count -= TNT_BRANCHES * full;
		uint64_t tnts = _pdep_u64(branches >> count, EACH_BYTE(0x7e)) | EACH_BYTE(0x80);
		tnts = __builtin_bswap64(tnts << (0 - 8 * full) % 64);
		memcpy(out, &tnts, 8);
		out += full;

		// Without a TIP, the rest is written where it does not count.
		*out = (uint8_t)((_bzhi_u64(branches, count) | UINT64_C(1) << count) << 1);
		out += (count & has_tip) > 0;
		count &= ~has_tip;
		uint64_t change = ((tip >> 8 & ADDRESS_MASK) ^ last_ip) & has_tip;
		uint64_t spared = (uint64_t)(change <= UINT16_MAX) + (change <= UINT32_MAX);
		last_ip ^= change;
		tip -= spared << 5;
		memcpy(out, &tip, 8);
		out += (7 - 2 * spared) & has_tip;
	}
	dense->head = (uint64_t)(out - dense->data);
	dense->branches = (unsigned)(_bzhi_u64(branches, count) | UINT64_C(1) << count);
	dense->last_ip = last_ip;
	return in;
}

static void put_tnt(struct td_packet_writer *dense, unsigned packet)
{
	unsigned added = 30 - (unsigned)__builtin_clz(packet);
	unsigned branches = (dense->branches - 1) << added;
	branches += packet >> 1;
	dense->branches = branches;
	if (branches < TD_FULL_TNT)
		return;
	unsigned rest = 31 - (unsigned)__builtin_clz(branches) - TNT_BRANCHES;
	td_put_packet(dense, td_encode_tnt(branches >> rest));
	dense->branches = (branches & ((1U << rest) - 1)) | 1U << rest;
}

// 0 for what the run-time does not write. For a PSB, that of its half.
static unsigned size_of(uint64_t packet)
{
	uint8_t first = (uint8_t)packet;
	if (first == TSC || packet == TD_HALF_PSB.bytes)
		return 8;
	if ((uint16_t)packet == td_encode_mode(64).bytes || (uint16_t)packet == TD_PSBEND.bytes)
		return 2;
	unsigned opcode = first & OPCODE_MASK, words = first >> 5;
	bool has_ip = opcode == TD_OP_TIP || opcode == TD_OP_PGE || opcode == TD_OP_PGD ||
		      opcode == TD_OP_FUP;
	return has_ip && words <= 3 ? 1 + 2 * words : 0;
}

static void put_other(struct td_packet_writer *dense, struct td_encoded packet)
{
	td_flush_branches(dense);
	if (packet.size % 2 && packet.size > 1) {
		uint64_t given = (UINT64_C(1) << 8 * (packet.size - 1)) - 1;
		uint64_t ip =
			(dense->last_ip & ADDRESS_MASK & ~given) | (packet.bytes >> 8 & given);
		struct td_encoded shortest =
			td_encode_ip(packet.bytes & OPCODE_MASK, ip, dense->last_ip);
		packet = shortest.size < packet.size ? shortest : packet;
		dense->last_ip = ip;
	}
	td_put_packet(dense, packet);
}

enum td_repack_stop td_repack(struct td_packet_writer *dense, const uint8_t **loose,
			      const uint8_t *end)
{
	bool takes_groups = has_fast_bit_moves();
	for (const uint8_t *start = *loose;;) {
		const uint8_t *in = takes_groups ? repack_groups(dense, *loose, end) : *loose;
		*loose = in;
		size_t left = (size_t)(end - in);
		if (!left)
			return TD_REPACK_AT_END;
		uint8_t first = __atomic_load_n(in, __ATOMIC_ACQUIRE);
		if (first == TD_UNWRITTEN || first == TD_UNWRITTEN_PAST_LIMIT)
			return TD_REPACK_AT_UNWRITTEN;
		if (first % 2 == 0 && first != EXTENDED) {
			put_tnt(dense, first);
			++*loose;
			continue;
		}
		struct td_encoded packet = { left >= 8 ? load(in, 8) : load(in, left) };
		packet.size = size_of(packet.bytes);
		if (!packet.size || packet.size > left)
			return TD_REPACK_AT_DAMAGE;
		if (packet.bytes == TD_HALF_PSB.bytes) {
			if (left < TD_PSB_BYTES || load(in + 8, 8) != TD_HALF_PSB.bytes)
				return TD_REPACK_AT_DAMAGE;
			td_flush_branches(dense);
			if (in > start)
				return TD_REPACK_AT_PSB;
			td_put_packet(dense, packet);
			dense->last_ip = AFTER_PSB;
			*loose += packet.size;
		}
		put_other(dense, packet);
		*loose += packet.size;
	}
}
