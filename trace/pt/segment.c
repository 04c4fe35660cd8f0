#include "trace/pt/segment.h"

#include "base/search.h"

static bool is_psb_pair(const uint8_t *at)
{
	return at[0] == 0x02 && at[1] == 0x82;
}

uint64_t td_segment_find(struct td_bytes bytes, uint64_t from)
{
	// Whatever its alignment, a PSB covers one of these words whole.
	for (uint64_t at = from; at + 8 <= bytes.size; at += 8) {
		uint64_t word = td_load_u64(bytes.data + at);
		if (TD_LIKELY(word != 0x8202820282028202 && word != 0x0282028202820282))
			continue;
		// A PSB repeats 02 82, and the word may start in the middle of a pair.
		uint64_t first = at + (bytes.data[at] != 0x02), last = first;
		while (first >= from + 2 && is_psb_pair(bytes.data + first - 2))
			first -= 2;
		while (last + 2 <= bytes.size && is_psb_pair(bytes.data + last))
			last += 2;
		// The packet before may end in the same bytes; the one after cannot begin so.
		if (last - first >= TD_PSB_BYTES)
			return last - TD_PSB_BYTES;
	}
	return bytes.size;
}

// The first loss after `offset`, or NULL.
static const struct td_loss *loss_after(const struct td_stream *stream, uint64_t offset)
{
	size_t passed =
		td_count_leading(i, stream->losses.count, stream->losses.items[i].offset <= offset);
	return passed < stream->losses.count ? &stream->losses.items[passed] : NULL;
}

struct td_segment td_segment_at(const struct td_track *track, uint64_t begin)
{
	struct td_segment segment = { .track = track, .begin = begin };
	segment.end = segment.next = td_segment_find(track->bytes, begin + TD_PSB_BYTES);
	const struct td_loss *loss = loss_after(track->stream, begin);
	if (loss && loss->offset <= segment.next) {
		segment.loss = loss;
		segment.end = loss->offset;
		return segment;
	}
	struct td_segment rest = { .track = track,
				   .begin = segment.next,
				   .end = track->bytes.size };
	struct td_scanner scanner = td_segment_scanner(&rest);
	segment.has_stop_ip = td_scanner_read_header(&scanner) == TD_HEADER_TRACING_ON;
	segment.stop_ip = scanner.last_ip;
	return segment;
}

struct td_scanner td_segment_scanner(const struct td_segment *segment)
{
	const struct td_track *track = segment->track;
	return (struct td_scanner){
		.at = track->bytes.data + segment->begin,
		.end = track->bytes.data + segment->end,
		.clock = track->clock,
	};
}
