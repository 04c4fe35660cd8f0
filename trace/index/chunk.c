#include "trace/index/chunk.h"

#include "trace/pt/describe.h"

// A query walks a piece from its start, so a huge segment is cut into pieces of this size.
#define MAX_PIECE_BLOCKS TD_MAX_RUN_BLOCKS

// The cutting of one segment's flow.
struct pass {
	struct td_cutter *cutter;
	struct td_chunk *chunk;
	const struct td_track *track;
	struct td_fold_cursor cursor;
	struct td_cutting open; // reaches as far as the flow has been read
	struct td_owner owner;
	bool has_events;
};

void td_chunk_clear(struct td_chunk *chunk)
{
	chunk->cuttings.count = chunk->legs.count = chunk->transfers.count = chunk->hits.count = 0;
}

void td_chunk_free(struct td_chunk *chunk)
{
	if (!chunk)
		return;
	td_vec_free(&chunk->cuttings);
	td_vec_free(&chunk->legs);
	td_vec_free(&chunk->transfers);
	td_vec_free(&chunk->hits);
	free(chunk);
}

static void note_unmapped(struct td_tally *tally, uint64_t address)
{
	if (address && (!tally->lowest_unmapped || address < tally->lowest_unmapped))
		tally->lowest_unmapped = address;
}

void td_tally_add(struct td_tally *sum, const struct td_tally *part)
{
	for (size_t i = 0; i < TD_CAUSE_COUNT; i++)
		sum->errors[i] += part->errors[i];
	sum->ownerless_errors += part->ownerless_errors;
	sum->unattributed_bytes += part->unattributed_bytes;
	sum->doubtful_runs += part->doubtful_runs;
	sum->packet_bytes += part->packet_bytes;
	sum->libipt_bytes += part->libipt_bytes;
	note_unmapped(sum, part->lowest_unmapped);
}

struct td_error *td_cutter_init(struct td_cutter *cutter, struct td_source *source,
				struct td_nests *nests)
{
	*cutter = (struct td_cutter){ .source = source };
	TD_TRY(td_decoder_new(source, &cutter->decoder));
	cutter->fold = (struct td_fold){ cutter->decoder, nests };
	return NULL;
}

void td_cutter_deinit(struct td_cutter *cutter)
{
	td_decoder_free(cutter->decoder);
	td_flow_deinit(&cutter->flow);
	td_fold_deinit(&cutter->fold);
}

// Ends the open piece, and begins the next where it ends.
static struct td_error *cut(struct pass *pass)
{
	struct td_piece *piece = &pass->open.piece;
	bool is_kept = pass->owner.process != TD_NONE && (piece->count || pass->has_events);
	struct td_chunk *chunk = pass->chunk;
	if (is_kept) {
		pass->open.leg_to = chunk->legs.count;
		uint64_t least = chunk->cuttings.count ? td_vec_last(&chunk->cuttings)->order :
							 chunk->first_order;
		pass->open.order = TD_MIN(TD_MAX(piece->tsc, least), chunk->last_order);
		pass->open.tid = pass->owner.tid;
		TD_TRY(td_vec_push(&chunk->cuttings, pass->open));
	}
	pass->open.leg_from = chunk->legs.count;
	pass->open.transfer_from = chunk->transfers.count;
	piece->block_from = piece->block_to;
	piece->mark_from = piece->mark_to;
	piece->count = piece->errors = 0;
	pass->has_events = false;
	return NULL;
}

// Takes the flow's blocks up to `end`.
static struct td_error *take_blocks(struct pass *pass, uint32_t end)
{
	struct td_piece *piece = &pass->open.piece;
	while (piece->block_to < end) {
		if (piece->block_to - piece->block_from == MAX_PIECE_BLOCKS) {
			TD_TRY(cut(pass));
			piece->continues = true;
		}
		uint32_t count = TD_MIN(end - piece->block_from, MAX_PIECE_BLOCKS) -
				 (piece->block_to - piece->block_from);
		struct td_leg leg = { 0 };
		TD_TRY(td_fold_run(&pass->cutter->fold, &pass->cursor, count,
				   &pass->chunk->transfers, &leg.run));
		TD_TRY(td_vec_push(&pass->chunk->legs, leg));
		piece->count += leg.run.instructions;
		piece->block_to += count;
	}
	return NULL;
}

static struct td_error *take_pause(struct pass *pass, const struct td_mark *mark)
{
	struct td_leg leg = { .pause = td_pause_of(mark), .pause_address = mark->address };
	return leg.pause ? td_vec_push(&pass->chunk->legs, leg) : NULL;
}

static struct td_error *take_owner(struct pass *pass, const struct td_mark *mark)
{
	struct td_owner owner = td_source_owner(pass->cutter->source, pass->track, mark->value);
	struct td_piece *piece = &pass->open.piece;
	if (mark->kind == TD_MARK_ENABLE && owner.turn == pass->owner.turn)
		return NULL;
	TD_TRY(cut(pass));
	pass->owner = owner;
	piece->tsc = mark->value;
	piece->continues = false;
	return NULL;
}

static void take_error(struct pass *pass, const struct td_mark *mark)
{
	struct td_tally *tally = &pass->cutter->tally;
	if (pass->owner.process == TD_NONE) {
		tally->ownerless_errors++;
		return;
	}
	pass->open.piece.errors++;
	tally->errors[mark->cause]++;
	if (mark->cause == TD_CAUSE_UNMAPPED)
		note_unmapped(tally, mark->address);
}

static struct td_error *cut_flow(struct pass *pass)
{
	const struct td_flow *flow = &pass->cutter->flow;
	td_vec_each (mark, &flow->marks) {
		TD_TRY(take_blocks(pass, mark->position));
		if (td_mark_has_owner(mark))
			TD_TRY(take_owner(pass, mark));
		else if (mark->kind == TD_MARK_ERROR)
			take_error(pass, mark);
		TD_TRY(take_pause(pass, mark));
		pass->has_events |= td_mark_name(mark) != NULL;
		pass->open.piece.mark_to++;
	}
	TD_TRY(take_blocks(pass, (uint32_t)td_flow_length(flow)));
	pass->cutter->tally.unattributed_bytes += flow->unattributed_bytes;
	pass->cutter->tally.doubtful_runs += flow->doubtful_runs;
	return cut(pass);
}

struct td_error *td_cutter_cut(struct td_cutter *cutter, struct td_chunk *chunk)
{
	const struct td_track *track = &cutter->source->tracks.items[chunk->track];
	td_decoder_trim(cutter->decoder);
	for (uint64_t psb = chunk->begin; psb < chunk->end;) {
		struct td_segment segment = td_segment_at(track, psb);
		TD_TRY(td_decode(cutter->decoder, &segment, TD_DECODE_STRIDES, &cutter->flow));
		cutter->tally.packet_bytes += segment.end - psb;
		cutter->tally.libipt_bytes += cutter->flow.is_walked ? 0 : segment.end - psb;
		struct pass pass = { .cutter = cutter,
				     .chunk = chunk,
				     .track = track,
				     .cursor = { &cutter->flow },
				     .owner.process = TD_NONE };
		pass.open.piece = (struct td_piece){ .track = chunk->track, .psb = psb };
		TD_TRY(cut_flow(&pass));
		psb = segment.next;
	}
	return td_fold_take_hits(&cutter->fold, &chunk->hits);
}
