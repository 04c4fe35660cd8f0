#include "trace/pt/walker/batch.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define EACH_BYTE 0x0101010101010101U
#define MTC 0x59
#define MTC_BYTES 2
#define STRETCH_BYTES 256
// The compiler turns a loop of so many bytes into a few vector instructions.
#define VECTOR_BYTES 32

// Where a packet begins depends on all those before it. So every byte of a stretch is first
// measured as if one began there, a vector at a time, and one look-up then leads to the next
// packet.
struct stretch {
	uint8_t cycles[STRETCH_BYTES]; // the size of a short CYC, or 0
	uint8_t steps[STRETCH_BYTES];  // with the packet after it; 0 unless that is a common one
};

static inline uint8_t mask(bool condition)
{
	return (uint8_t)-condition;
}

ALWAYS_INLINE void measure_vector(uint8_t *restrict cycles, uint8_t *restrict steps,
				  const uint8_t *restrict at)
{
	for (size_t i = 0; i < VECTOR_BYTES; i++) {
		uint8_t first = at[i], second = at[i + 1], third = at[i + 2];
		uint8_t is_cyc_1 = mask((first & 7) == 3);
		uint8_t is_cyc_2 = mask((first & 7) == 7) & mask((second & 1) == 0);
		uint8_t header =
			first ^ (is_cyc_1 & (first ^ second)) ^ (is_cyc_2 & (first ^ third));
		uint8_t size = (mask((header & 1) == 0) & mask(header != 0x02) & 1) | // TNT or PAD
			       (mask(header == 0x2d) & 3) | (mask(header == 0x4d) & 5) | // TIP
			       ((mask(header == 0x6d) | mask(header == 0x8d)) & 7);
		cycles[i] = (is_cyc_1 & 1) | (is_cyc_2 & 2);
		steps[i] = (uint8_t)(cycles[i] + size) & mask(size);
	}
}

ALWAYS_INLINE void measure(struct stretch *stretch, const uint8_t *at, size_t size)
{
	for (size_t i = 0; i < size; i += VECTOR_BYTES)
		measure_vector(stretch->cycles + i, stretch->steps + i, at + i);
}

static __attribute__((target("avx2"))) void measure_with_avx2(struct stretch *stretch,
							      const uint8_t *at, size_t size)
{
	measure(stretch, at, size);
}

// The first eight of the last `count` bits, as they lie in a batch.
static uint64_t spread(uint64_t bits, unsigned count)
{
	uint64_t first = bits << (64 - count) >> 56;
	uint64_t left = count * EACH_BYTE - 0x0706050403020100;
	return (first * 0x8040201008040201 >> 7 & EACH_BYTE) | left << 1;
}

static void describe_headers(struct td_batch *batch)
{
	for (unsigned header = 4; header < 256; header += 2) {
		batch->by_header.bit_count[header] = td_tnt_count(header >> 1);
		batch->by_header.bits[header] = spread(header >> 1, td_tnt_count(header >> 1));
	}
	for (unsigned header = 0x0d; header < 256; header += 0x20)
		batch->by_header.tip_count[header] = 1;
}

// Takes common packets from `from` on, and returns where they end. Their kinds cannot be predicted,
// so each is written as both, and counted as one.
static size_t take_common(struct td_batch *batch, const struct stretch *stretch,
			  const uint8_t *start, size_t base, size_t from, size_t size)
{
	size_t position = (size_t)batch->bit_count, tips = batch->tip_count;
	for (size_t step; from < size && (step = stretch->steps[from]); from += step) {
		size_t offset = base + from + stretch->cycles[from], header = start[offset];
		memcpy(batch->bits + position, &batch->by_header.bits[header], sizeof(uint64_t));
		batch->tips[tips].position = (int32_t)position;
		batch->tips[tips].offset = (uint32_t)offset;
		position += batch->by_header.bit_count[header];
		tips += batch->by_header.tip_count[header];
	}
	batch->bit_count = (int32_t)position;
	batch->tip_count = (uint32_t)tips;
	return from;
}

static void take_tnt(struct td_batch *batch, uint64_t tnt)
{
	unsigned count = td_tnt_count(tnt);
	for (unsigned done = 0; done < count; done += 8) {
		uint64_t bits = spread(tnt, count - done);
		memcpy(batch->bits + batch->bit_count + done, &bits, sizeof(bits));
	}
	batch->bit_count += (int32_t)count;
}

// Takes one packet of any form, and moves the scanner past it, or returns false.
static bool take_any(struct td_batch *batch, struct td_scanner *scanner, const uint8_t *start,
		     bool takes_tnt)
{
	const uint8_t *at = scanner->at;
	if (*at == MTC && scanner->end - at >= MTC_BYTES) {
		td_scanner_apply_mtc(scanner, at[1]);
		scanner->at += MTC_BYTES;
		return true;
	}
	struct td_packet packet = td_packet_read(at, scanner->end);
	if (packet.type == TD_PACKET_TNT && takes_tnt)
		take_tnt(batch, packet.payload);
	else if (packet.type == TD_PACKET_TIP && td_packet_has_ip(at))
		batch->tips[batch->tip_count++] =
			(struct td_tip){ batch->bit_count, .offset = (uint32_t)(at - start) };
	else if (!td_packet_is_filler(at, packet.type))
		return false;
	scanner->at += packet.size;
	return true;
}

// Returns false if it stops at a packet that does not belong in a batch.
static bool take_stretch(struct td_batch *batch, struct td_scanner *scanner, const uint8_t *start,
			 size_t size)
{
	const uint8_t *first = scanner->at;
	struct stretch stretch;
	if (__builtin_cpu_supports("avx2"))
		measure_with_avx2(&stretch, first, size);
	else
		measure(&stretch, first, size);
	for (size_t done = 0; done < size; done = (size_t)(scanner->at - first)) {
		done = take_common(batch, &stretch, start, (size_t)(first - start), done, size);
		scanner->at = first + done;
		if (done < size && !take_any(batch, scanner, start, true))
			return false;
	}
	return true;
}

static bool take_packets(struct td_batch *batch, struct td_scanner *scanner, const uint8_t *start,
			 ptrdiff_t size)
{
	for (ptrdiff_t left; (left = size - (scanner->at - start)) > 0;) {
		ptrdiff_t safe = TD_MIN(scanner->end - scanner->at - VECTOR_BYTES, left);
		if (safe > 0 ? !take_stretch(batch, scanner, start,
					     (size_t)TD_MIN(safe, STRETCH_BYTES)) :
			       !take_any(batch, scanner, start, true))
			return false;
	}
	return true;
}

static void fill_windows(uint8_t *restrict windows, const uint8_t *restrict bits, size_t count)
{
	for (size_t done = 0; done <= count; done += VECTOR_BYTES) {
		for (size_t i = 0; i < VECTOR_BYTES; i++) {
			uint8_t window = 0;
#pragma GCC unroll 4
			for (size_t bit = 0; bit < TD_WINDOW_BITS; bit++)
				window = (uint8_t)(window + window + (bits[done + i + bit] & 1));
			windows[done + i] = (uint8_t)(window * TD_WINDOW_UNIT);
		}
	}
}

void td_batch_read(struct td_batch *batch, struct td_scanner *scanner, size_t size)
{
	if (!batch->by_header.tip_count[0x0d])
		describe_headers(batch);
	batch->bit_count = 0;
	batch->tip_count = 0;
	const uint8_t *start = scanner->at;
	// It goes on up to a TNT, so that no deferred TIP is parted from its bits.
	bool goes_on = take_packets(batch, scanner, start, (ptrdiff_t)size);
	while (goes_on && scanner->at - start < TD_BATCH_BYTES)
		goes_on = take_any(batch, scanner, start, false);
	fill_windows(batch->windows, batch->bits, (size_t)batch->bit_count);
}
