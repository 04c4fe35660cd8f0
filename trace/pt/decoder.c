#include "trace/pt/decoder.h"

#include "trace/pt/libipt.h"
#include "trace/pt/walker/edges.h"
#include "trace/pt/walker/walker.h"

#define MAX_KEPT_STRIDES (1 << 20)

struct td_error *td_decoder_new(struct td_source *source, struct td_decoder **ret)
{
	TD_TRY_ALLOC(*ret, calloc(1, sizeof(**ret)));
	(*ret)->source = source;
	return NULL;
}

void td_decoder_free(struct td_decoder *decoder)
{
	if (!decoder)
		return;
	td_edges_deinit(&decoder->edges);
	td_strides_deinit(&decoder->strides);
	free(decoder);
}

void td_decoder_trim(struct td_decoder *decoder)
{
	if (decoder->strides.list.count <= MAX_KEPT_STRIDES)
		return;
	td_edges_deinit(&decoder->edges);
	td_strides_deinit(&decoder->strides);
}

struct td_error *td_decoder_begin_run(struct td_decoder *decoder, const struct td_segment *segment,
				      const struct td_scanner *scanner, enum td_mark_kind kind)
{
	const struct td_turn *previous = kind == TD_MARK_SYNC ? NULL : decoder->owner.turn;
	struct td_owner owner = td_source_owner(decoder->source, segment->track, scanner->tsc);
	decoder->owner = owner;
	TD_TRY(td_flow_mark(decoder->flow, (struct td_mark){ .kind = (uint8_t)kind,
							     .process = owner.process,
							     .tid = owner.tid,
							     .value = scanner->tsc }));
	if (owner.process == TD_NONE)
		return NULL;
	decoder->image = td_codemap_image(&decoder->source->code, owner.process, scanner->tsc);
	if (!owner.turn || !owner.turn->after_loss || owner.turn == previous)
		return NULL;
	uint64_t offset = (uint64_t)(scanner->at - segment->track->bytes.data);
	return td_flow_mark(decoder->flow, (struct td_mark){ .kind = TD_MARK_ERROR,
							     .cause = TD_CAUSE_LOST_SWITCHES,
							     .offset = offset });
}

struct td_error *td_decoder_fill_cache(struct td_decoder *decoder, struct td_cached_block *slot,
				       uint64_t address, unsigned bits)
{
	uint32_t block = TD_NO_BLOCK;
	uint32_t region = td_codemap_find(&decoder->source->code, &decoder->image, address);
	if (region != TD_NONE)
		TD_TRY(td_blocks_get(&decoder->source->blocks, region, address, bits, &block));
	slot->address = address;
	slot->block = block;
	return NULL;
}

struct td_error *td_decode(struct td_decoder *decoder, const struct td_segment *segment,
			   unsigned flags, struct td_flow *flow)
{
	decoder->flow = flow;
	td_flow_clear(flow);
	if (!(flags & TD_DECODE_LIBIPT) && !decoder->source->forces_libipt)
		TD_TRY(td_walker_decode(decoder, segment, &flow->is_walked));
	if (!flow->is_walked) {
		td_flow_clear(flow);
		TD_TRY(td_libipt_decode(decoder, segment,
					(flags & TD_DECODE_TICKS) == TD_DECODE_TICKS));
	}
	if (flags & TD_DECODE_STRIDES) {
		TD_TRY(td_strides_pack(&decoder->strides, flow));
	} else {
		TD_TRY(td_strides_unpack(&decoder->strides, flow));
		td_decoder_trim(decoder);
	}
	if (!segment->loss)
		return NULL;
	return td_flow_mark(flow,
			    (struct td_mark){
				    .kind = TD_MARK_ERROR,
				    .cause = TD_CAUSE_LOST_DATA,
				    .offset = segment->end,
				    .value = segment->loss->bytes + (segment->next - segment->end),
			    });
}
