// The slow ways to move a walk on: by one packet, and by one block.
#include "trace/pt/walker/walk.h"

#include "trace/pt/old_code.h"

#define MAX_BLOCKS_PER_BYTE 64
#define SPARE_BLOCKS 65536

enum td_packet_type td_walk_read(struct td_walk *walk, bool allows_cbr)
{
	const uint8_t *at = walk->scanner.at;
	struct td_packet packet = td_scanner_next(&walk->scanner);
	bool is_plain = true;
	switch (packet.type) {
	case TD_PACKET_TSC:
		is_plain = packet.payload >= walk->last_tsc;
		walk->last_tsc = packet.payload;
		walk->may_see_tma = true;
		break;
	case TD_PACKET_TMA:
		is_plain = walk->may_see_tma;
		walk->may_see_tma = false;
		break;
	case TD_PACKET_IDLE: // only a CBR begins with 0x02
		is_plain = at[0] == 0x02 ? allows_cbr && at[2] : !td_cyc_hides_overflow(at);
		break;
	case TD_PACKET_MTC:
		break;
	default:
		return packet.type;
	}
	return is_plain ? TD_PACKET_IDLE : TD_PACKET_BAD;
}

enum td_packet_type td_walk_next(struct td_walk *walk, bool allows_cbr)
{
	enum td_packet_type type;
	do
		type = td_walk_read(walk, allows_cbr);
	while (type == TD_PACKET_IDLE);
	return type;
}

enum td_packet_type td_walk_peek(const struct td_walk *walk)
{
	struct td_walk ahead = *walk;
	return td_walk_next(&ahead, true);
}

struct td_error *td_walk_make_room(struct td_walk *walk)
{
	const struct td_segment *segment = walk->segment;
	struct td_flow *flow = walk->decoder->flow;
	size_t read = (size_t)(walk->scanner.at - segment->track->bytes.data) - segment->begin;
	size_t most = TD_MIN(read * MAX_BLOCKS_PER_BYTE + SPARE_BLOCKS, UINT32_MAX / 2);
	walk->is_stuck |= flow->stride_blocks > most || td_edges_are_full(&walk->decoder->edges);
	struct td_returns *returns = walk->returns;
	if (returns->top + TD_RETURNS_ROOM + 1 >= returns->nodes + TD_COUNT(returns->nodes)) {
		uint32_t *bottom = returns->nodes + TD_RETURNS_BOTTOM;
		memcpy(bottom, returns->top - TD_RETURN_STACK_DEPTH,
		       (TD_RETURN_STACK_DEPTH + 1) * sizeof(*bottom));
		returns->top = bottom + TD_RETURN_STACK_DEPTH;
	}
	return td_vec_reserve(&flow->strides, TD_RETURNS_ROOM);
}

struct td_error *td_walk_push(struct td_walk *walk, const struct td_block *call)
{
	struct td_returns *returns = walk->returns;
	(++returns->top)[-TD_RETURN_STACK_DEPTH] = TD_NO_NODE;
	return td_edges_node(&walk->decoder->edges, td_block_end(call), returns->context,
			     returns->top);
}

uint64_t td_walk_last_address(const struct td_walk *walk)
{
	const struct td_decoder *decoder = walk->decoder;
	const struct td_stride *stride =
		&decoder->strides.list.items[*td_vec_last(&decoder->flow->strides)];
	return td_block_last_address(
		&decoder->source->blocks.items[stride->blocks[stride->count - 1]]);
}

// How many of a block's instructions come before `address`; all, if none begins there.
static unsigned count_before(const struct td_block *block, uint64_t address)
{
	uint64_t at = block->address;
	unsigned count = 0;
	while (count < block->count && at != address)
		at += block->lengths[count++];
	return count;
}

static bool is_ptwrite(const struct td_region *region, uint64_t address, size_t size, unsigned bits)
{
	uint8_t code[15] = { 0 };
	td_region_read(region, address, code, size);
	size_t prefixes = td_count_prefixes(code, size, bits);
	const uint8_t *opcode = code + prefixes;
	// Of two prefixes that repeat, the last one counts.
	return size >= prefixes + 3 && opcode[0] == 0x0f && opcode[1] == 0xae &&
	       (opcode[2] >> 3 & 7) == 4 && memchr(code, 0xf3, prefixes) &&
	       !memchr(code, 0xf2, prefixes) && !memchr(code, 0x66, prefixes);
}

// The end of a block's first PTWRITE, or TD_NOWHERE.
static uint64_t find_ptwrite(const struct td_codemap *code, const struct td_block *block)
{
	uint64_t at = block->address;
	for (unsigned i = 0; i < block->count; at += block->lengths[i++])
		if (is_ptwrite(&code->regions.items[block->region], at, block->lengths[i],
			       block->bits))
			return at + block->lengths[i];
	return TD_NOWHERE;
}

static bool ends_way(const struct td_block *block, const struct td_goal *goal)
{
	if (block->exit == TD_EXIT_SET_CR3)
		return goal->after_cr3;
	return td_exit_needs_packet(block->exit) ||
	       (block->exit != TD_EXIT_FALL && block->target == goal->branch_to);
}

struct td_error *td_walk_to(struct td_walk *walk, struct td_goal goal,
			    const struct td_block **ret_last)
{
	struct td_decoder *decoder = walk->decoder;
	struct td_blocks *blocks = &decoder->source->blocks;
	for (*ret_last = NULL; !*ret_last && walk->address != goal.before;) {
		uint32_t number = TD_NO_BLOCK;
		TD_TRY(td_walk_make_room(walk));
		TD_TRY(td_decoder_block(decoder, walk->address, walk->bits, &number));
		walk->lacks_code = number == TD_NO_BLOCK && !walk->is_stuck;
		if (walk->lacks_code || walk->is_stuck)
			return td_walk_give_up(walk);
		if (goal.after_ptwrite)
			goal.before = find_ptwrite(&decoder->source->code, &blocks->items[number]);
		unsigned count = count_before(&blocks->items[number], goal.before);
		if (count < blocks->items[number].count)
			TD_TRY(td_blocks_prefix(blocks, number, count, &number));
		TD_TRY(td_strides_append(&decoder->strides, decoder->flow, number));
		const struct td_block *block = &blocks->items[number];
		walk->address = block->target;
		if (ends_way(block, &goal))
			*ret_last = block;
		else if (block->exit == TD_EXIT_CALL)
			TD_TRY(td_walk_push(walk, block));
	}
	return NULL;
}

struct td_error *td_walk_until(struct td_walk *walk, uint64_t address)
{
	const struct td_block *last;
	TD_TRY(td_walk_to(walk, (struct td_goal){ address, TD_NOWHERE }, &last));
	return last ? td_walk_give_up(walk) : NULL;
}

struct td_error *td_walk_arrive(struct td_walk *walk)
{
	walk->address = walk->scanner.last_ip;
	walk->bits = walk->scanner.bits;
	return walk->scanner.has_ip && walk->bits ? NULL : td_walk_give_up(walk);
}
