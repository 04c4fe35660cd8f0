#include "trace/pt/segment.h"

#include "base/search.h"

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
	segment.end = segment.next = td_psb_find(track->bytes, begin + TD_PSB_BYTES);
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
	segment.next_tsc = scanner.tsc;
	return segment;
}

struct td_scanner td_segment_scanner(const struct td_segment *segment)
{
	const struct td_track *track = segment->track;
	return (struct td_scanner){
		.at = track->bytes.data + segment->begin,
		.end = track->bytes.data + segment->end,
		.clock = track->clock,
		.errata = track->errata,
		.reference_tsc = track->reference_tsc,
	};
}
