#include "tests/sim/compare.h"

#include "trace/pt/decoder.h"

static bool are_same_marks(const struct td_mark *a, const struct td_mark *b)
{
	return a->position == b->position && a->kind == b->kind && a->cause == b->cause &&
	       a->process == b->process && a->address == b->address && a->value == b->value &&
	       a->tid == b->tid && a->offset == b->offset;
}

static bool are_same(const struct td_flow *a, const struct td_flow *b)
{
	bool same = a->blocks.count == b->blocks.count && a->marks.count == b->marks.count &&
		    a->unattributed_bytes == b->unattributed_bytes;
	for (size_t i = 0; same && i < a->blocks.count; i++)
		same = a->blocks.items[i] == b->blocks.items[i];
	for (size_t i = 0; same && i < a->marks.count; i++)
		same = are_same_marks(&a->marks.items[i], &b->marks.items[i]);
	return same;
}

static void describe(struct td_writer *out, const char *whose, const struct td_flow *flow)
{
	td_writef(out,
		  "\n%s has %zu blocks, and marks (kind, cause, position, offset, value):", whose,
		  flow->blocks.count);
	td_vec_each (mark, &flow->marks)
		td_writef(out, " (%u, %u, %u, %lu, %lu)", mark->kind, mark->cause, mark->position,
			  mark->offset, mark->value);
}

static struct td_error *explain(const struct td_segment *segment, const struct td_flow *ours,
				const struct td_flow *libipts)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	describe(&out, "the walker", ours);
	describe(&out, "libipt", libipts);
	td_write_text(&out, "\nthe packets:");
	struct td_scanner scanner = td_segment_scanner(segment);
	for (const uint8_t *at = scanner.at; td_scanner_next(&scanner).type > TD_PACKET_CUT;) {
		td_write_char(&out, ' ');
		while (at < scanner.at)
			td_writef(&out, "%02x", *at++);
	}
	TD_TRY(td_writer_finish(&out));
	return td_error_new(TD_INTERNAL, "the segment at byte %lu differs:%s", segment->begin,
			    out.data);
}

static struct td_error *compare_segment(struct td_decoder *decoder,
					const struct td_segment *segment, struct comparison *sum)
{
	TD_CLEANUP(td_flow_deinit) struct td_flow ours = { 0 };
	TD_CLEANUP(td_flow_deinit) struct td_flow libipts = { 0 };
	TD_TRY(td_decode(decoder, segment, TD_DECODE_LIBIPT, &libipts));
	for (unsigned round = 0; round <= sum->again; round++) {
		TD_TRY(td_decode(decoder, segment, TD_DECODE_STRIDES, &ours));
		sum->phrases += round ? 0 : ours.repeats.count;
		TD_TRY(td_strides_unpack(&decoder->strides, &ours));
		if (!are_same(&ours, &libipts))
			return explain(segment, &ours, &libipts);
	}
	sum->segments++;
	sum->walked += ours.is_walked;
	td_vec_each (block, &ours.blocks)
		sum->instructions += decoder->source->blocks.items[*block].count;
	td_vec_each (mark, &ours.marks) {
		sum->errors += mark->kind == TD_MARK_ERROR;
		sum->walked_gaps += ours.is_walked && mark->kind == TD_MARK_ERROR;
		sum->walked_ptwrites += ours.is_walked && mark->kind == TD_MARK_PTWRITE;
		sum->walked_transactions += ours.is_walked && mark->kind == TD_MARK_TRANSACTION;
	}
	return NULL;
}

static void free_decoder(struct td_decoder **decoder)
{
	td_decoder_free(*decoder);
}

struct td_error *compare_decoders(const struct recording *recording, struct comparison *sum)
{
	TD_CLEANUP(td_source_deinit) struct td_source source = { 0 };
	TD_CLEANUP(free_decoder) struct td_decoder *decoder = NULL;
	TD_TRY(td_source_init(&source, &recording->bundle, &recording->files));
	TD_TRY(td_decoder_new(&source, &decoder));
	struct td_track *track = source.tracks.items;
	TD_TRY(td_source_load_track(&source, track));
	for (uint64_t psb = td_psb_find(track->bytes, 0); psb < track->bytes.size;) {
		struct td_segment segment = td_segment_at(track, psb);
		TD_TRY(compare_segment(decoder, &segment, sum));
		psb = segment.next;
	}
	return NULL;
}
