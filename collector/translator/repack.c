#include "collector/translator/repack.h"

#include <string.h>

#include "base/macros.h"
#include "collector/translator/protocol.h"
#include "trace/bundle/psb.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))
#define TNT_BRANCHES 6
#define RUN_BYTES 7
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)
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

static bool is_tnt(uint8_t first)
{
	return first % 2 == 0 && first > EXTENDED;
}

// False if the key is not that of a run.
__attribute__((noinline)) static bool learn_run(struct td_repacked_run *run, uint64_t key)
{
	uint8_t bytes[2 * sizeof(run->bytes)] = { 0 };
	struct td_packet_writer dense = TD_REPACK_WRITER;
	dense.data = bytes;
	dense.branches = (unsigned)(key >> 8 * RUN_BYTES);
	for (unsigned i = 0; i < RUN_BYTES; i++) {
		uint8_t first = (uint8_t)(key >> 8 * i);
		if (first == FULL_TIP) {
			td_flush_branches(&dense);
			break;
		}
		if (!is_tnt(first))
			return false;
		put_tnt(&dense, first);
	}
	*run = (struct td_repacked_run){ key, load(bytes, 8), (uint32_t)dense.head,
					 dense.branches };
	return true;
}

// Nearly all input is runs: TNTs, up to the first byte of a whole TIP or else RUN_BYTES of them.
// Their lengths defeat a branch predictor, but a program has few different ones. So each is looked
// up, with the branches that were left over before it. It stops at anything else.
static const uint8_t *take_runs(struct td_repack_memo *memo, struct td_packet_writer *dense,
				const uint8_t *in, const uint8_t *end)
{
	uint8_t *out = dense->data + dense->head;
	uint64_t branches = dense->branches, last_ip = dense->last_ip;
	while (end - in >= RUN_BYTES + 8) {
		uint64_t word = load(in, 8), odd_bytes = word & EACH_BYTE(1) >> 8;
		uint64_t has_tip = -(uint64_t)(odd_bytes > 0); // all ones, or 0
		uint64_t stops = odd_bytes | UINT64_C(1) << 8 * (RUN_BYTES - 1);
		uint64_t loose = word & (((stops & -stops) << 8) - 1),
			 key = loose | branches << 8 * RUN_BYTES;
		// The last round's result enters late, so that rounds overlap.
		struct td_repacked_run *run =
			&memo->runs[(loose * HASH_FACTOR >> (64 - TD_REPACK_MEMO_BITS)) ^ branches];
		if (TD_UNLIKELY(run->key != key) && !learn_run(run, key))
			break;
		branches = run->branches_left;
		memcpy(out, &run->bytes, 8);
		out += run->size;

		// Without a TIP, this is written where it does not count.
		in += (unsigned)__builtin_ctzll(stops) / 8 + 1;
		uint64_t ip = load(in, 8), change = ((ip & ADDRESS_MASK) ^ last_ip) & has_tip;
		uint64_t words = 1 + (uint64_t)(change > UINT16_MAX) + (change > UINT32_MAX);
		last_ip ^= change;
		*out = (uint8_t)(words << 5 | TD_OP_TIP);
		memcpy(out + 1, &ip, 8);
		out += (1 + 2 * words) & has_tip;
		in += 6 & has_tip;
	}
	dense->head = (uint64_t)(out - dense->data);
	dense->branches = (unsigned)branches;
	dense->last_ip = last_ip;
	return in;
}

// 0 for what the run-time does not write. For a PSB, that of its half.
static unsigned size_of(uint64_t packet)
{
	uint8_t first = (uint8_t)packet;
	if (first == TSC || packet == TD_HALF_PSB.bytes)
		return 8;
	if ((uint16_t)packet == td_encode_mode(64).bytes || (uint16_t)packet == TD_PSBEND.bytes)
		return 2;
	if ((uint16_t)packet == td_encode_ptw(0).bytes)
		return td_encode_ptw(0).size;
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

enum td_repack_stop td_repack(struct td_repack_memo *memo, struct td_packet_writer *dense,
			      const uint8_t **loose, const uint8_t *end)
{
	for (const uint8_t *start = *loose;;) {
		const uint8_t *in = take_runs(memo, dense, *loose, end);
		*loose = in;
		size_t left = (size_t)(end - in);
		if (!left)
			return TD_REPACK_AT_END;
		uint8_t first = __atomic_load_n(in, __ATOMIC_ACQUIRE);
		if (first == TD_UNWRITTEN || first == TD_UNWRITTEN_PAST_LIMIT)
			return TD_REPACK_AT_UNWRITTEN;
		if (is_tnt(first)) {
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
