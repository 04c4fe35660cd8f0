#include "trace/compare/trail.h"

// The hash is a polynomial, so that one step can add a whole stride. Its modulus is a prime: with a
// power of two, a branch on a counter's parity would hash like its opposite.
#define MODULUS ((UINT64_C(1) << 61) - 1)
#define BASE UINT64_C(0x1e3779b97f4a7c15)
// After so many pieces, a hop is likely to spare the path the decoding.
#define NEAR_PIECES 2

// Of factors below 2^62. The result is below 2^62 too, and may exceed the modulus.
static inline uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t more)
{
	unsigned __int128 product = (unsigned __int128)a * b;
	uint64_t sum = ((uint64_t)product & MODULUS) + (uint64_t)(product >> 61) + more;
	return (sum & MODULUS) + (sum >> 61);
}

uint64_t td_trail_hash(uint64_t tokens)
{
	return tokens % MODULUS;
}

// All that a comparison reads of a block. Never 0.
static uint64_t token_of(const struct td_diff_parts *parts, const struct td_block *block,
			 const struct td_diff_block *parted)
{
	const struct td_diff_function *function = parted->function;
	uint64_t token = td_key_mix(td_key_mix(parted->site, function->key), function->own_key);
	token = td_key_mix(token, (uint64_t)block->count << 32 | (uint64_t)block->size << 16 |
					  (uint64_t)block->exit << 8 |
					  (uint64_t)block->is_entry << 1 | function->is_compared);
	for (uint32_t i = 0; i < parted->part_count; i++) {
		const struct td_diff_part *part = &parts->list.items[parted->first_part + i];
		token = td_key_mix(td_key_mix(token, part->site), part->line);
		token = td_key_mix(token, (uint64_t)part->is_edited << 2 |
						  (uint64_t)part->is_choice << 1 |
						  part->is_own_choice);
	}
	return token % MODULUS ?: 1;
}

static struct td_error *learn_block(struct td_diff_parts *parts, uint32_t number)
{
	if (parts->block_spans.items[number].blocks)
		return NULL;
	struct td_diff_block parted;
	TD_TRY(td_diff_parts_get(parts, number, &parted));
	const struct td_block *block = td_trace_block(parts->code->trace, number);
	parts->steps.items[number] = (struct td_diff_step){
		.address = block->address,
		.function = block->function,
		.size = block->size,
		.exit = block->exit,
		.is_compared = parted.function,
		.is_entry = block->is_entry,
		.has_role = block->role != TD_STACK_ROLE_NONE,
		.ends_leg = block->exit == TD_EXIT_RETURN && parted.function &&
			    parted.function->is_compared,
	};
	parts->block_spans.items[number] = (struct td_diff_span){
		.factor = parted.function ? BASE : 1,
		.tokens = parted.function ? token_of(parts, block, &parted) : 0,
		.first = number,
		.last = number,
		.function = block->function,
		.stays_in = td_exit_moves_stack(block->exit) ? TD_NONE : block->function,
		.instructions = block->count,
		.blocks = 1,
	};
	return NULL;
}

static struct td_error *learn_stride(struct td_diff_parts *parts, uint32_t number)
{
	const struct td_stride *stride =
		&parts->code->trace->flows.decoder->strides.list.items[number];
	TD_TRY(learn_block(parts, stride->blocks[0]));
	struct td_diff_span span = parts->block_spans.items[stride->blocks[0]];
	for (; span.blocks < stride->count; span.blocks++) {
		TD_TRY(learn_block(parts, stride->blocks[span.blocks]));
		const struct td_diff_span *more =
			&parts->block_spans.items[stride->blocks[span.blocks]];
		if (more->function != span.stays_in) {
			span.inner_from = span.last;
			span.inner_to = more->first;
			span.inner_offset = span.instructions;
			span.inner_count = 1;
		}
		span.factor = multiply_add(span.factor, more->factor, 0);
		span.tokens = multiply_add(span.tokens, more->factor, more->tokens);
		span.last = more->last;
		span.stays_in = more->stays_in;
		span.instructions += more->instructions;
	}
	parts->stride_spans.items[number] = span;
	return NULL;
}

// Gives every block and stride that was decoded so far a place.
static struct td_error *make_room(struct td_trail *trail)
{
	struct td_diff_parts *parts = trail->parts;
	struct td_trace *trace = parts->code->trace;
	uint32_t count = td_blocks_count(&trace->source.blocks);
	TD_TRY(td_vec_resize(&parts->steps, count));
	TD_TRY(td_vec_resize(&parts->block_spans, count));
	if (trail->flow != &trail->own)
		return NULL;
	const struct td_strides *strides = &trace->flows.decoder->strides;
	if (parts->generation != strides->generation)
		parts->stride_spans.count = 0;
	parts->generation = strides->generation;
	return td_vec_resize(&parts->stride_spans, strides->list.count);
}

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
		return make_room(trail);
	}
	TD_TRY(td_flows_decode_strides(&trace->flows, piece.track, piece.psb, &trail->own));
	if (piece.block_to > td_flow_length(&trail->own) || piece.mark_to > trail->own.marks.count)
		return td_error_new(TD_INTERNAL, "the trace does not decode as its index says");
	cursor->piece = piece;
	cursor->block = 0;
	cursor->mark = piece.mark_from;
	trail->flow = &trail->own;
	trail->next = trail->own.strides.items;
	return make_room(trail);
}

// Passes marks and pieces up to a block, and counts the blocks from there to the next of either.
// The only pause that is passed is that of a system call, which has to come back to its place.
static struct td_error *find_run(struct td_trail *trail, uint32_t *ret_blocks)
{
	struct td_cursor *cursor = &trail->cursor;
	bool is_in_system_call =
		trail->parts->steps.items[trail->last_block].exit == TD_EXIT_FAR_CALL;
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
		trail->has_ended = pause && !(pause == TD_PAUSE_DISABLED && is_in_system_call);
		cursor->mark++;
	}
	return NULL;
}

// Whether a span has transfers cannot be predicted, so both are written, and perhaps overwritten.
struct td_error *td_trail_read(struct td_trail *trail,
			       struct td_trail_transfer transfers[2 * TD_TRAIL_BATCH],
			       size_t *ret_count)
{
	uint32_t left = 0;
	TD_TRY(find_run(trail, &left));
	trail->cursor.block += left;
	struct td_diff_parts *parts = trail->parts;
	bool has_strides = trail->flow == &trail->own;
	const struct td_diff_span *spans =
		has_strides ? parts->stride_spans.items : parts->block_spans.items;
	struct td_trail_transfer *out = transfers;
	uint64_t index = trail->index, tokens = trail->tokens;
	uint32_t last = trail->last_block, stays_in = parts->block_spans.items[last].stays_in;
	const uint32_t *next = trail->next;
	for (unsigned taken = 0; left && taken < TD_TRAIL_BATCH; taken++, next++) {
		const struct td_diff_span *span = &spans[*next];
		if (TD_UNLIKELY(!span->blocks))
			TD_TRY((has_strides ? learn_stride : learn_block)(parts, *next));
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
		tokens = multiply_add(tokens, span->factor, span->tokens);
		last = span->last;
		stays_in = span->stays_in;
	}
	trail->cursor.block -= left;
	trail->next = next;
	trail->index = index;
	trail->tokens = tokens;
	trail->last_block = last;
	*ret_count = (size_t)(out - transfers);
	return NULL;
}

struct td_error *td_trail_init(struct td_trail *trail, const struct td_path *path)
{
	const struct td_strand_reader *reader = &path->reader;
	const struct td_cursor *cursor = &reader->cursor;
	*trail = (struct td_trail){
		.parts = path->parts,
		.limit = TD_MIN(reader->end,
				cursor->index + TD_DIFF_MAX_INSTRUCTIONS - reader->instructions),
		.cursor = *cursor,
		.flow = &cursor->cached->flow,
		.next = cursor->cached->flow.blocks.items + cursor->block,
		.index = cursor->index,
		.last_block = path->item.block,
	};
	cursor->cached->users++;
	trail->has_ended = cursor->piece.start + cursor->piece.count > trail->limit;
	TD_TRY(make_room(trail));
	TD_TRY(learn_block(trail->parts, trail->last_block));
	trail->tokens = trail->parts->block_spans.items[trail->last_block].tokens;
	return NULL;
}

void td_trail_deinit(struct td_trail *trail)
{
	td_cursor_deinit(&trail->cursor);
	td_flow_deinit(&trail->own);
}
