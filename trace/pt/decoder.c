#include "trace/pt/decoder.h"

#include "base/search.h"
#include "trace/pt/libipt/config.h"
#include "trace/pt/libipt/libipt.h"
#include "trace/pt/walker/walker.h"

#define MAX_KEPT_STRIDES (1 << 20)
#define MAX_PERISHABLES (1 << 20)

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
	td_phrases_deinit(&decoder->phrases);
	td_strides_deinit(&decoder->strides);
	td_vec_free(&decoder->perishables);
	free(decoder);
}

void td_decoder_trim(struct td_decoder *decoder)
{
	bool keeps_strides = decoder->strides.list.count <= MAX_KEPT_STRIDES;
	if (!keeps_strides || td_phrases_are_full(&decoder->phrases))
		td_phrases_deinit(&decoder->phrases);
	if (keeps_strides)
		return;
	td_edges_deinit(&decoder->edges);
	td_strides_deinit(&decoder->strides);
}

static void drop_perishables(struct td_decoder *decoder)
{
	if (decoder->perishables.count)
		td_phrases_outdate(&decoder->phrases);
	td_vec_each (stale, &decoder->perishables) {
		if (stale->context)
			td_edges_forget(&decoder->edges, stale->address, stale->context);
		else
			*td_decoder_slot(decoder, stale->address) = (struct td_cached_block){ 0 };
	}
	decoder->perishables.count = 0;
}

struct td_error *td_decoder_note_perishable(struct td_decoder *decoder,
					    struct td_perishable perishable)
{
	if (decoder->perishables.count == MAX_PERISHABLES)
		drop_perishables(decoder);
	return td_vec_push(&decoder->perishables, perishable);
}

// A run can pass only to a listed task, for tracing stops before any other.
static uint64_t last_tsc_of_turn(const struct td_source *source, const struct td_schedule *schedule,
				 const struct td_turn *turn)
{
	const struct td_turn *next = turn + 1, *last = td_vec_last(&schedule->turns);
	if (next < last && !next->has_task)
		next++;
	return next <= last && td_source_process(source, next) != TD_NONE ? next->from_tsc - 1 :
									    UINT64_MAX;
}

static uint64_t last_tsc_of_run(const struct td_source *source, const struct td_track *track,
				struct td_owner owner, uint64_t tsc)
{
	if (source->bundle->mode == TD_KERNEL || !source->bundle->kernel.mappings.count)
		return UINT64_MAX;
	uint64_t last =
		owner.turn ? last_tsc_of_turn(source, &track->schedule, owner.turn) : UINT64_MAX;
	if (owner.process == TD_NONE)
		return last;
	__auto_type changes = &source->code.spaces.items[owner.process].changes;
	size_t passed = td_count_leading(i, changes->count, changes->items[i] <= tsc);
	return passed < changes->count ? TD_MIN(last, changes->items[passed] - 1) : last;
}

struct td_error *td_decoder_begin_run(struct td_decoder *decoder, const struct td_segment *segment,
				      const struct td_scanner *scanner, enum td_mark_kind kind)
{
	const struct td_turn *previous = kind == TD_MARK_SYNC ? NULL : decoder->owner.turn;
	uint64_t tsc =
		td_attribution_time(&decoder->attribution, decoder->source, segment, scanner);
	struct td_owner owner = td_source_owner(decoder->source, segment->track, tsc);
	decoder->owner = owner;
	decoder->last_tsc = last_tsc_of_run(decoder->source, segment->track, owner, tsc);
	TD_TRY(td_flow_mark(decoder->flow, (struct td_mark){ .kind = (uint8_t)kind,
							     .process = owner.process,
							     .tid = owner.tid,
							     .value = tsc }));
	if (owner.process == TD_NONE)
		return NULL;
	struct td_image image = td_codemap_image(&decoder->source->code, owner.process, tsc);
	if (image.patches.end != decoder->image.patches.end)
		drop_perishables(decoder);
	decoder->image = image;
	if (!owner.turn || !owner.turn->after_loss || owner.turn == previous)
		return NULL;
	uint64_t offset = (uint64_t)(scanner->at - segment->track->bytes.data);
	return td_flow_mark(decoder->flow, (struct td_mark){ .kind = TD_MARK_ERROR,
							     .cause = TD_CAUSE_LOST_SWITCHES,
							     .offset = offset });
}

struct td_error *td_decoder_disable(struct td_decoder *decoder, const struct td_block *last)
{
	decoder->attribution.resume = last->exit == TD_EXIT_FAR_CALL ? td_block_end(last) : 0;
	decoder->attribution.may_restart = true;
	return td_flow_mark(decoder->flow, (struct td_mark){ .kind = TD_MARK_DISABLE });
}

struct td_error *td_decoder_suspend(struct td_decoder *decoder, uint64_t address)
{
	decoder->attribution.resume = address;
	decoder->attribution.may_restart = false;
	return td_flow_mark(decoder->flow,
			    (struct td_mark){ .kind = TD_MARK_SUSPEND, .address = address });
}

struct td_mark td_decoder_gap(const struct td_decoder *decoder, enum td_cause cause,
			      uint64_t address, uint64_t offset)
{
	struct td_mark gap = {
		.kind = TD_MARK_ERROR, .cause = (uint8_t)cause, .address = address, .offset = offset
	};
	if (cause == TD_CAUSE_UNMAPPED) {
		gap.process =
			td_codemap_find_missing(&decoder->source->code, &decoder->image, address);
		if (gap.process != TD_NONE)
			gap.cause = TD_CAUSE_MISSING_MODULE;
	}
	return gap;
}

struct td_error *td_decoder_fill_cache(struct td_decoder *decoder, struct td_cached_block *slot,
				       uint64_t address, unsigned bits)
{
	uint32_t block = TD_NO_BLOCK;
	uint32_t region = td_codemap_find(&decoder->source->code, &decoder->image, address);
	if (region != TD_NONE)
		TD_TRY(td_blocks_get(&decoder->source->blocks, region, address, bits, &block));
	if (td_decoder_is_patchable(decoder, address))
		TD_TRY(td_decoder_note_perishable(decoder, (struct td_perishable){ address }));
	slot->address = address;
	slot->block = block;
	return NULL;
}

static void begin_flow(struct td_decoder *decoder, struct td_flow *flow)
{
	td_flow_clear(flow);
	decoder->flow = flow;
	decoder->attribution = (struct td_attribution){ 0 };
}

struct td_error *td_decode(struct td_decoder *decoder, const struct td_segment *segment,
			   unsigned flags, struct td_flow *flow)
{
	begin_flow(decoder, flow);
	if (!(flags & TD_DECODE_LIBIPT) && !decoder->source->forces_libipt &&
	    !td_libipt_needs_filter(decoder->source))
		TD_TRY(td_walker_decode(decoder, segment, &flow->is_walked));
	if (!flow->is_walked) {
		begin_flow(decoder, flow);
		TD_TRY(td_libipt_decode(decoder, segment,
					(flags & TD_DECODE_TICKS) == TD_DECODE_TICKS));
	}
	flow->doubtful_runs = decoder->attribution.doubts;
	if (flags & TD_DECODE_STRIDES) {
		TD_TRY(td_strides_pack(&decoder->strides, flow));
	} else {
		TD_TRY(td_strides_unpack(&decoder->strides, flow));
		td_decoder_trim(decoder);
	}
	if (!segment->loss || flow->is_partial)
		return NULL;
	return td_flow_mark(flow,
			    (struct td_mark){
				    .kind = TD_MARK_ERROR,
				    .cause = TD_CAUSE_LOST_DATA,
				    .offset = segment->end,
				    .value = segment->loss->bytes + (segment->next - segment->end),
			    });
}
