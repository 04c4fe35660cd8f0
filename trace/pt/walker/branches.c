// The loop that nearly every branch of a trace passes through.
#include "base/unpredictable.h"
#include "trace/pt/walker/walk.h"

#define CACHE_LINE_BYTES 64

// How far a batch has been followed.
struct progress {
	const struct td_batch *batch;
	const struct td_tip *tip; // the next one
	int32_t position;	  // of the next bit
	uint32_t node;
};

static bool has_tip(const struct progress *at)
{
	return at->tip < at->batch->tips + at->batch->tip_count;
}

// Whether a return has no bit, and so is not compressed.
static bool is_at_tip(const struct progress *at)
{
	return at->position == at->tip->position && has_tip(at);
}

static bool goes_on(const struct td_walk *walk, const struct progress *at)
{
	return !walk->is_stuck && at->node != TD_NO_NODE &&
	       (has_tip(at) || at->position < at->batch->bit_count);
}

static void go_to(struct td_walk *walk, struct progress *at, uint32_t node)
{
	at->node = node;
	walk->address = td_edges_address(&walk->decoder->edges, node);
}

static inline void prefetch_row(const char *row)
{
#pragma GCC unroll 4
	for (size_t line = 0; line < TD_ROW_BYTES; line += CACHE_LINE_BYTES)
		__builtin_prefetch(row + line);
}

// Whether an edge that is out of reach owns the next TIP all the same: its return is not
// compressed, or its TIP was deferred.
static inline bool owns_tip(const struct td_batch *batch, const struct td_tip *tip,
			    const struct td_edge *edge, int32_t end)
{
	if (tip == batch->tips + batch->tip_count)
		return false;
	return td_edge_returns(edge) ?
		       end - 1 == tip->position :
		       edge->reach == TD_REACH_TIP && td_batch_is_due(batch, tip, end);
}

// Takes up to TD_RETURNS_ROOM edges, for which the flow has room. Returns false if it ends sooner.
// Each waits for two loads: the bits that the one before has used, and the window after those.
static __attribute__((noinline)) bool take_known_edges(struct td_walk *walk, struct progress *at)
{
	struct td_flow *flow = walk->decoder->flow;
	const struct td_batch *batch = at->batch;
	char *rows = walk->decoder->edges.rows.items;
	uint32_t *out = flow->strides.items + flow->strides.count, *limit = out + TD_RETURNS_ROOM;
	uint32_t *top = walk->returns->top, node = at->node;
	const struct td_tip *tip = at->tip;
	const uint8_t *windows = batch->windows;
	size_t position = (size_t)at->position, window = windows[position], blocks = 0;
	for (; out < limit; out++) {
		char *row = td_opaque(rows + node);
		size_t bits = td_edge_at(row, 0, window)->bits;
		const struct td_edge *edge = td_edge_at(row, 0, td_opaque(window));
		window = td_opaque(windows + position)[bits];
		position += bits;
		int64_t reach = (int64_t)edge->reach, drop = (int64_t)edge->drop;
		int64_t takes_tip = reach & TD_REACH_TIP;
		if (TD_UNLIKELY((uint32_t)tip->position - (uint32_t)position >= (uint32_t)reach)) {
			edge = td_opaque(edge);
			if (!owns_tip(batch, tip, edge, (int32_t)position)) {
				position -= edge->bits;
				break;
			}
			takes_tip = true;
			drop -= td_edge_returns(edge);
			position -= td_edge_returns(edge);
			window = windows[position];
		}
		node = td_choose(drop, top, td_choose(takes_tip, &tip->node, edge->next));
		tip += takes_tip;
		*out = edge->stride;
		blocks += edge->count;
		uint32_t resume = edge->resume;
		prefetch_row(rows + resume);
		top[1] = resume;
		top[(resume != TD_NO_NODE) - TD_RETURN_STACK_DEPTH] = TD_NO_NODE;
		top -= drop;
	}
	*at = (struct progress){ batch, tip, (int32_t)position, node };
	walk->returns->top = top;
	flow->strides.count = (size_t)(out - flow->strides.items);
	flow->stride_blocks += blocks;
	return out == limit;
}

// Takes the packet that a block's exit needs, if it has one. Returns false if that does not fit.
static bool leave_block(struct td_walk *walk, struct progress *at, const struct td_block *block)
{
	walk->address = block->target;
	if (block->exit == TD_EXIT_CONDITIONAL) {
		if (is_at_tip(at))
			return false;
		if (!td_batch_bit(at->batch, at->position++))
			walk->address = td_block_end(block);
	} else if (block->exit == TD_EXIT_RETURN && !is_at_tip(at)) {
		go_to(walk, at, *walk->returns->top--);
		return td_batch_bit(at->batch, at->position++);
	} else if (td_exit_needs_packet(block->exit)) {
		if (!has_tip(at) || !td_batch_is_due(at->batch, at->tip, at->position))
			return false;
		go_to(walk, at, at->tip++->node);
	}
	return true;
}

// Follows the rest of a batch one block at a time: its last bits, or those before a gap.
static struct td_error *take_blocks(struct td_walk *walk, struct progress *at)
{
	struct td_decoder *decoder = walk->decoder;
	for (go_to(walk, at, at->node); goes_on(walk, at);) {
		uint32_t number = TD_NO_BLOCK;
		TD_TRY(td_decoder_block(decoder, walk->address, walk->bits, &number));
		walk->lacks_code = number == TD_NO_BLOCK;
		if (walk->lacks_code)
			return td_walk_give_up(walk);
		const struct td_block *block = &decoder->source->blocks.items[number];
		TD_TRY(td_walk_make_room(walk));
		TD_TRY(td_strides_append(&decoder->strides, decoder->flow, number));
		if (td_exit_is_call(block->exit))
			TD_TRY(td_walk_push(walk, block));
		walk->is_stuck |= !leave_block(walk, at, block);
	}
	return NULL;
}

// Takes edges, and makes those that are missing, for as long as they fit.
static struct td_error *take_edges(struct td_walk *walk, struct progress *at)
{
	struct td_decoder *decoder = walk->decoder;
	for (;;) {
		TD_TRY(td_walk_make_room(walk));
		if (!goes_on(walk, at))
			break;
		if (take_known_edges(walk, at))
			continue;
		unsigned window = at->batch->windows[at->position];
		const struct td_edge *edge =
			td_edge_at(decoder->edges.rows.items, at->node, window);
		bool is_whole = has_tip(at) || at->position + TD_WINDOW_BITS < at->batch->bit_count;
		if (edge->count || !is_whole || !goes_on(walk, at))
			break;
		TD_TRY(td_edges_fill(decoder, at->node, walk->bits, window));
		if (!edge->count)
			break;
	}
	// An indirect branch has taken the batch's end for a TIP.
	walk->is_stuck |= at->tip > at->batch->tips + at->batch->tip_count;
	return NULL;
}

static __attribute__((noinline)) struct td_error *find_tip_nodes(struct td_walk *walk,
								 struct td_batch *batch,
								 const uint8_t *start)
{
	struct td_edges *edges = &walk->decoder->edges, table = *edges; // a copy, for registers
	uint64_t address = walk->scanner.last_ip;
	uint32_t context = walk->returns->context;
	struct td_tip *tip = batch->tips, *end = tip + batch->tip_count;
	for (; tip < end; tip++) {
		address = td_packet_ip(start + tip->offset, address);
		tip->node = td_edges_probe(&table, address, context)->number;
		if (TD_LIKELY(tip->node != TD_NO_NODE))
			continue;
		TD_TRY(td_edges_add_node(edges, address, context, &tip->node));
		table = *edges;
	}
	walk->scanner.last_ip = address;
	// An edge may run on past its last bit, so this keeps any from using the batch's last.
	*end = (struct td_tip){ batch->bit_count - 1 };
	return NULL;
}

struct td_error *td_walk_batch(struct td_walk *walk, const uint8_t *packets,
			       struct td_batch_use *ret)
{
	struct td_decoder *decoder = walk->decoder;
	struct progress at = { &decoder->batch, decoder->batch.tips };
	TD_TRY(find_tip_nodes(walk, &decoder->batch, packets));
	TD_TRY(td_edges_node(&decoder->edges, walk->address, walk->returns->context, &at.node));
	TD_TRY(take_edges(walk, &at));
	TD_TRY(take_blocks(walk, &at));
	*ret = (struct td_batch_use){
		.bits = at.position,
		.tips = at.tip - at.batch->tips,
		.meets_gap = walk->lacks_code || (!walk->is_stuck && at.node == TD_NO_NODE),
	};
	return NULL;
}
