#include "trace/pt/walker/batch.h"

#include "trace/pt/walker/sizes.h"

#define EACH_BYTE 0x0101010101010101U
#define MAX_PACKET_BYTES 9

struct reader {
	struct td_batch *batch;
	const uint8_t *start, *at, *end;
};

TD_VECTOR_CODE void measure(uint8_t *restrict steps, const uint8_t *restrict at, size_t size)
{
	for (size_t done = 0; done < size; done += TD_VECTOR_BYTES) {
		for (size_t i = 0; i < TD_VECTOR_BYTES; i++)
			steps[done + i] = td_branch_size(at[done + i]);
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

// Takes common packets of the stretch at `first`. Their kinds cannot be predicted, so each is
// written as both, and counted as one.
static void take_common(struct reader *reader, const uint8_t *steps, const uint8_t *first,
			size_t size)
{
	struct td_batch *batch = reader->batch;
	size_t position = (size_t)batch->bit_count, tips = batch->tip_count;
	size_t from = (size_t)(reader->at - first), base = (size_t)(first - reader->start);
	for (size_t step; from < size && (step = steps[from]); from += step) {
		size_t header = first[from];
		memcpy(batch->bits + position, &batch->by_header.bits[header], sizeof(uint64_t));
		batch->tips[tips].position = (int32_t)position;
		batch->tips[tips].offset = (uint32_t)(base + from);
		position += batch->by_header.bit_count[header];
		tips += batch->by_header.tip_count[header];
	}
	batch->bit_count = (int32_t)position;
	batch->tip_count = (uint32_t)tips;
	reader->at = first + from;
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

// Takes one packet of any form, or returns false.
static bool take_any(struct reader *reader, bool takes_tnt)
{
	struct td_batch *batch = reader->batch;
	struct td_packet packet = td_packet_read(reader->at, reader->end);
	if (packet.type == TD_PACKET_TNT && takes_tnt)
		take_tnt(batch, packet.payload);
	else if (packet.type == TD_PACKET_TIP && td_packet_has_ip(reader->at))
		batch->tips[batch->tip_count++] =
			(struct td_tip){ batch->bit_count,
					 .offset = (uint32_t)(reader->at - reader->start) };
	else
		return false;
	reader->at += packet.size;
	return true;
}

// Returns false if it stops at a packet that does not belong in a batch.
TD_VECTOR_CODE bool take_stretch(struct reader *reader, size_t size)
{
	const uint8_t *first = reader->at;
	uint8_t steps[TD_STRETCH_BYTES];
	measure(steps, first, size);
	while (reader->at < first + size) {
		take_common(reader, steps, first, size);
		if (reader->at < first + size && !take_any(reader, true))
			return false;
	}
	return true;
}

// Takes the packets that begin within `size` bytes.
TD_VECTOR_CODE bool take_packets(struct reader *reader, ptrdiff_t size)
{
	for (ptrdiff_t left; (left = size - (reader->at - reader->start)) > 0;) {
		ptrdiff_t stretch = td_stretch_size(reader->at, reader->end, left);
		if (stretch > 0 ? !take_stretch(reader, (size_t)stretch) : !take_any(reader, true))
			return false;
	}
	return true;
}

// Goes back to the last TIP before a TNT, if one is near. The walk has no bits to follow singly
// there, and batches that began at different places come to end at the same.
static bool end_at_tip(struct reader *reader)
{
	struct td_batch *batch = reader->batch;
	int32_t later = batch->bit_count;
	size_t size = (size_t)(reader->at - reader->start);
	for (uint32_t count = batch->tip_count; count; later = batch->tips[--count].position) {
		const struct td_tip *tip = &batch->tips[count - 1];
		if (tip->offset < size / 4 || size - tip->offset > TD_STRETCH_BYTES)
			break;
		if (tip->position == later)
			continue;
		batch->bit_count = tip->position;
		batch->tip_count = count;
		reader->at = reader->start + tip->offset;
		reader->at += td_branch_size(*reader->at) ?: MAX_PACKET_BYTES;
		return true;
	}
	return false;
}

TD_VECTOR_CODE void fill_windows(uint8_t *restrict windows, const uint8_t *restrict bits,
				 size_t count)
{
	for (size_t done = 0; done <= count; done += TD_VECTOR_BYTES) {
		for (size_t i = 0; i < TD_VECTOR_BYTES; i++) {
			uint8_t window = 0;
#pragma GCC unroll 4
			for (size_t bit = 0; bit < TD_WINDOW_BITS; bit++)
				window = (uint8_t)(window + window + (bits[done + i + bit] & 1));
			windows[done + i] = (uint8_t)(window * TD_WINDOW_UNIT);
		}
	}
}

TD_VECTOR_CODE void read_batch(struct reader *reader, size_t size)
{
	bool goes_on = take_packets(reader, (ptrdiff_t)size - (MAX_PACKET_BYTES - 1)) &&
		       !end_at_tip(reader);
	while (goes_on && reader->at - reader->start < TD_BATCH_BYTES)
		goes_on = take_any(reader, false);
	fill_windows(reader->batch->windows, reader->batch->bits, (size_t)reader->batch->bit_count);
}

static __attribute__((target("avx2"))) void read_batch_with_avx2(struct reader *reader, size_t size)
{
	read_batch(reader, size);
}

const uint8_t *td_batch_read(struct td_batch *batch, const uint8_t *start, const uint8_t *end,
			     size_t size)
{
	if (!batch->by_header.tip_count[0x0d])
		describe_headers(batch);
	batch->bit_count = 0;
	batch->tip_count = 0;
	struct reader reader = { batch, start, start, end };
	if (__builtin_cpu_supports("avx2"))
		read_batch_with_avx2(&reader, size);
	else
		read_batch(&reader, size);
	return reader.at;
}
