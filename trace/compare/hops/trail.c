#include "trace/compare/hops/trail.h"

// After so many pieces, a hop is likely to spare the path the decoding.
#define NEAR_PIECES 2

static struct td_error *enter_next(struct td_trail *trail)
{
	struct td_cursor *cursor = &trail->cursor;
	struct td_trace *trace = cursor->thread->trace;
	struct td_piece piece;
	trail->has_ended = !td_piece_after(cursor->thread, &cursor->piece, &piece) ||
			   piece.start + piece.count > trail->limit;
	if (trail->has_ended)
		return NULL;
	if (piece.block_from || trace->is_outdated || trail->pieces++ < NEAR_PIECES) {
		TD_TRY(td_cursor_enter(cursor, &piece));
		trail->flow = &cursor->cached->flow;
		trail->next = trail->flow->blocks.items + piece.block_from;
		return td_diff_spans_cover(trail->spans);
	}
	TD_TRY(td_flows_decode_strides(&trace->flows, piece.track, piece.psb, &trail->own));
	if (piece.block_to > td_flow_length(&trail->own) || piece.mark_to > trail->own.marks.count)
		return td_error_new(TD_INTERNAL, "the trace does not decode as its index says");
	cursor->piece = piece;
	cursor->block = 0;
	cursor->mark = piece.mark_from;
	trail->flow = &trail->own;
	trail->next = trail->own.strides.items;
	trail->repeat = 0;
	return td_diff_spans_cover(trail->spans);
}

// Passes marks and pieces up to a block, and counts the blocks from there to the next of either.
// It passes only the pauses of a system call and of an interrupt that is not traced. Both have to
// come back to their places.
static struct td_error *find_run(struct td_trail *trail, uint32_t *ret_blocks)
{
	struct td_cursor *cursor = &trail->cursor;
	bool is_in_system_call =
		trail->spans->steps.items[trail->last_block].exit == TD_EXIT_FAR_CALL;
	while (!trail->has_ended) {
		const struct td_mark *mark = cursor->mark < cursor->piece.mark_to ?
						     &trail->flow->marks.items[cursor->mark] :
						     NULL;
		uint32_t end = mark ? mark->position : cursor->piece.block_to;
		if (cursor->block < end) {
			*ret_blocks = end - cursor->block;
			return NULL;
		}
		if (!mark) {
			TD_TRY(enter_next(trail));
			continue;
		}
		enum td_pause pause = td_pause_of(mark);
		if (pause == TD_PAUSE_SUSPENDED && !trail->resumes_at && mark->address)
			trail->resumes_at = mark->address;
		else if (pause)
			trail->has_ended = pause != TD_PAUSE_DISABLED || !is_in_system_call;
		cursor->mark++;
	}
	return NULL;
}

static uint64_t next_address(const struct td_trail *trail)
{
	const struct td_trace *trace = trail->cursor.thread->trace;
	uint32_t number = *trail->next;
	if (trail->flow == &trail->own)
		number = trace->flows.decoder->strides.list.items[number].blocks[0];
	return td_trace_block(trace, number)->address;
}

// A batch of transfers while it is being read.
struct reading {
	struct td_trail_transfer *out, *end;
	uint32_t left;	 // blocks, up to a mark or the piece's end
	int64_t returns; // at least so many more may end legs before the scout stops
};

// Takes up to `count` blocks or strides. Whether one has transfers cannot be predicted, so both are
// written, and perhaps overwritten.
static struct td_error *take_spans(struct td_trail *trail, struct reading *reading, size_t count)
{
	bool has_strides = trail->flow == &trail->own;
	const struct td_diff_span *spans =
		has_strides ? trail->spans->of_strides.items : trail->spans->of_blocks.items;
	struct td_trail_transfer *out = reading->out;
	uint64_t index = trail->index, tokens = trail->tokens;
	uint32_t last = trail->last_block, stays_in = trail->spans->of_blocks.items[last].stays_in;
	uint32_t left = reading->left;
	const uint32_t *next = trail->next;
	for (const uint32_t *end = next + TD_MIN(count, left); left && next < end; next++) {
		const struct td_diff_span *span = &spans[*next];
		if (TD_UNLIKELY(!span->blocks))
			TD_TRY((has_strides ? td_diff_spans_learn_stride :
					      td_diff_spans_learn_block)(trail->spans, *next));
		if (TD_UNLIKELY(span->blocks > left)) {
			trail->has_ended = true;
			break;
		}
		left -= span->blocks;
		*out = (struct td_trail_transfer){ index, tokens, last, span->first };
		out += span->function != stays_in;
		out->index = index + span->inner_offset;
		out->from = span->inner_from;
		out->to = span->inner_to;
		out += span->inner_count;
		index += span->instructions;
		tokens = td_multiply_add(tokens, span->factor, span->tokens);
		last = span->last;
		stays_in = span->stays_in;
	}
	*reading = (struct reading){ out, reading->end, left,
				     reading->returns - (next - trail->next) };
	trail->next = next;
	trail->index = index;
	trail->tokens = tokens;
	trail->last_block = last;
	return NULL;
}

// Takes the phrase that comes next, unless the scout might have to stop within it.
static struct td_error *take_phrase(struct td_trail *trail, struct reading *reading,
				    uint32_t number)
{
	struct td_diff_spans *spans = trail->spans;
	const struct td_phrase *phrase =
		&trail->cursor.thread->trace->flows.decoder->phrases.list.items[number];
	const struct td_phrase_span *span = &spans->of_phrases.items[number];
	if (!span->is_known)
		TD_TRY(td_diff_spans_learn_phrase(spans, number));
	if (phrase->block_count > reading->left || span->returns >= reading->returns ||
	    span->transfer_count >= reading->end - reading->out)
		return NULL;
	const struct td_diff_span *head = &spans->of_strides.items[*trail->next];
	struct td_trail_transfer *out = reading->out;
	uint64_t index = trail->index, tokens = trail->tokens;
	*out = (struct td_trail_transfer){ index, tokens, trail->last_block, head->first };
	out += head->function != spans->of_blocks.items[trail->last_block].stays_in;
	const struct td_phrase_transfer *inner = spans->transfers.items + span->first_transfer;
	for (const struct td_phrase_transfer *end = inner + span->transfer_count; inner < end;
	     inner++)
		*out++ = (struct td_trail_transfer){ index + inner->offset,
						     td_multiply_add(tokens, inner->factor,
								     inner->tokens),
						     inner->from, inner->to };
	*reading = (struct reading){ out, reading->end, reading->left - phrase->block_count,
				     reading->returns - span->returns - 1 };
	trail->next += phrase->stride_count;
	trail->index += span->instructions;
	trail->tokens = td_multiply_add(tokens, span->factor, span->tokens);
	trail->last_block = spans->of_strides.items[trail->next[-1]].last;
	return NULL;
}

// Takes a phrase, or else spans up to the next.
static struct td_error *take_some(struct td_trail *trail, struct reading *reading)
{
	size_t count = (size_t)(reading->end - reading->out) / 2;
	if (trail->flow != &trail->own || trail->repeat == trail->own.repeats.count)
		return take_spans(trail, reading, count);
	struct td_repeat repeat = trail->own.repeats.items[trail->repeat];
	size_t distance = (size_t)(trail->own.strides.items + repeat.first - trail->next);
	if (distance)
		return take_spans(trail, reading, TD_MIN(count, distance));
	trail->repeat++;
	return take_phrase(trail, reading, repeat.phrase);
}

struct td_error *td_trail_read(struct td_trail *trail, uint64_t returns,
			       struct td_trail_transfer transfers[TD_TRAIL_BATCH],
			       size_t *ret_count)
{
	struct reading reading = { transfers, transfers + TD_TRAIL_BATCH, 0, (int64_t)returns };
	// Another scout of the same trace may have had the decoder trimmed.
	const struct td_decoder *decoder = trail->cursor.thread->trace->flows.decoder;
	trail->has_ended |= trail->spans->phrase_generation != decoder->phrases.generation;
	TD_TRY(find_run(trail, &reading.left));
	trail->has_ended |=
		reading.left && trail->resumes_at && trail->resumes_at != next_address(trail);
	trail->resumes_at = 0;
	trail->cursor.block += reading.left;
	while (reading.left && !trail->has_ended && reading.out < transfers + TD_TRAIL_BATCH / 2)
		TD_TRY(take_some(trail, &reading));
	trail->cursor.block -= reading.left;
	*ret_count = (size_t)(reading.out - transfers);
	return NULL;
}

struct td_error *td_trail_init(struct td_trail *trail, const struct td_path *path,
			       struct td_diff_spans *spans)
{
	const struct td_cursor *cursor = &path->reader.cursor;
	*trail = (struct td_trail){
		.spans = spans,
		.limit = td_path_limit(path),
		.cursor = *cursor,
		.flow = &cursor->cached->flow,
		.next = cursor->cached->flow.blocks.items + cursor->block,
		.index = cursor->index,
		.last_block = path->item.block,
	};
	cursor->cached->users++;
	trail->has_ended = cursor->piece.start + cursor->piece.count > trail->limit;
	TD_TRY(td_diff_spans_cover(spans));
	TD_TRY(td_diff_spans_learn_block(spans, trail->last_block));
	trail->tokens = spans->of_blocks.items[trail->last_block].tokens;
	return NULL;
}

void td_trail_deinit(struct td_trail *trail)
{
	td_cursor_deinit(&trail->cursor);
	td_flow_deinit(&trail->own);
}
