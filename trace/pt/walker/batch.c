#include "trace/pt/walker/batch.h"

#define EACH_BYTE 0x0101010101010101U
#define STRETCH_BYTES 256
// A CYC of two bytes, and a TIP of seven.
#define MAX_STEP_BYTES 9

// The compiler uses SSE2 for these, which every x86-64 processor has.
#define VECTOR __attribute__((vector_size(16)))
#define MASK(comparison) ((uint8_t VECTOR)(comparison))

// Where a packet begins depends on all those before it. So every byte of a stretch is first
// measured as if one began there, sixteen at a time, and one look-up then leads to the next packet.
struct stretch {
	uint8_t cycles[STRETCH_BYTES]; // the size of a short CYC, or 0
	uint8_t steps[STRETCH_BYTES];  // with the packet after it; 0 unless that is a common one
};

static inline uint8_t VECTOR load(const uint8_t *at)
{
	uint8_t VECTOR bytes;
	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

static inline void store(uint8_t *at, uint8_t VECTOR bytes)
{
	memcpy(at, &bytes, sizeof(bytes));
}

static void measure(struct stretch *stretch, const uint8_t *at, size_t size)
{
	for (size_t i = 0; i < size; i += 16) {
		uint8_t VECTOR first = load(at + i), second = load(at + i + 1);
		uint8_t VECTOR is_cyc_1 = MASK((first & 7) == 3);
		uint8_t VECTOR is_cyc_2 = MASK(((first & 7) == 7) & ((second & 1) == 0));
		uint8_t VECTOR cycles = (is_cyc_1 & 1) | (is_cyc_2 & 2);
		uint8_t VECTOR header = first ^ (is_cyc_1 & (first ^ second)) ^
					(is_cyc_2 & (first ^ load(at + i + 2)));
		uint8_t VECTOR is_tnt_or_pad = MASK(((header & 1) == 0) & (header != 2));
		uint8_t VECTOR size_of = (is_tnt_or_pad & 1) | (MASK(header == 0x2d) & 3) |
					 (MASK(header == 0x4d) & 5) |
					 (MASK((header == 0x6d) | (header == 0x8d)) & 7);
		store(stretch->cycles + i, cycles);
		store(stretch->steps + i, (cycles + size_of) & MASK(size_of != 0));
	}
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
	struct td_packet packet = td_packet_read(at, scanner->end);
	if (packet.type == TD_PACKET_MTC)
		td_scanner_apply_mtc(scanner, at[1]);
	else if (packet.type == TD_PACKET_TNT && takes_tnt)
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
		ptrdiff_t safe = TD_MIN(scanner->end - scanner->at - MAX_STEP_BYTES, left);
		if (safe > 0 ? !take_stretch(batch, scanner, start,
					     (size_t)TD_MIN(safe, STRETCH_BYTES)) :
			       !take_any(batch, scanner, start, true))
			return false;
	}
	return true;
}

static void fill_windows(struct td_batch *batch)
{
	for (int32_t i = 0, count = batch->bit_count; i <= count; i += 16) {
		uint8_t VECTOR window = { 0 };
#pragma GCC unroll 8
		for (int32_t bit = 0; bit < TD_WINDOW_BITS; bit++)
			window += window + (load(batch->bits + i + bit) & 1);
		store(batch->windows + i, window * TD_WINDOW_UNIT);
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
	fill_windows(batch);
}
