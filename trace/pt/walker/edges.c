#include "trace/pt/walker/edges.h"

#include <sys/mman.h>

#define FIRST_SLOTS (1U << 16)
#define MAX_SLOTS (1U << 20)

_Static_assert(sizeof(struct td_edge) == 32, "no edge straddles two cache lines");

static size_t slot_count(const struct td_edges *edges)
{
	return edges->slots ? (size_t)edges->mask + 1 : 0;
}

// Where an edge goes when another takes its slot: the other half of the cache line.
static struct td_edge *neighbour(const struct td_edges *edges, const struct td_edge *slot)
{
	return &edges->slots[(slot - edges->slots) ^ 1];
}

struct td_error *td_edges_prepare(struct td_edges *edges)
{
	size_t count = slot_count(edges);
	if (edges->fills < count || count == MAX_SLOTS)
		return NULL;
	size_t larger = count ? count * 4 : FIRST_SLOTS;
	struct td_edge *slots = mmap(NULL, larger * sizeof(*slots), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (slots == MAP_FAILED)
		return td_error_no_memory();
	madvise(slots, larger * sizeof(*slots), MADV_HUGEPAGE);
	for (const struct td_edge *edge = edges->slots; count--; edge++)
		*td_edge_slot(slots, (uint32_t)larger - 1, edge->address, edge->key) = *edge;
	td_edges_deinit(edges);
	*edges = (struct td_edges){ slots, (uint32_t)larger - 1 };
	return NULL;
}

void td_edges_deinit(struct td_edges *edges)
{
	if (edges->slots)
		munmap(edges->slots, slot_count(edges) * sizeof(*edges->slots));
	*edges = (struct td_edges){ 0 };
}

void td_edges_forget(struct td_edges *edges, uint64_t address, uint32_t key)
{
	if (!edges->slots)
		return;
	struct td_edge *slot = td_edge_slot(edges->slots, edges->mask, address, key);
	struct td_edge *places[] = { slot, neighbour(edges, slot) };
	for (size_t i = 0; i < TD_COUNT(places); i++)
		if (places[i]->address == address && places[i]->key == key)
			*places[i] = (struct td_edge){ 0 };
}

static bool has_bits(const struct td_edge *edge)
{
	return (edge->left & ~TD_THEN_TIP) != TD_NO_TNT;
}

static bool take_bit(struct td_edge *edge)
{
	unsigned tnt = edge->left & ~TD_THEN_TIP;
	// The highest set bit marks the end. The bit below it is taken, and becomes the mark.
	unsigned first = 1U << (30 - __builtin_clz(tnt));
	edge->left = (uint8_t)((edge->left & TD_THEN_TIP) | first | (tnt & (first - 1)));
	return tnt & first;
}

static enum td_edge_end pass_block(struct td_edge *edge, const struct td_block *block)
{
	edge->next = block->target;
	if (!td_exit_needs_packet(block->exit))
		return TD_EDGE_DIRECT;
	if (block->exit == TD_EXIT_CONDITIONAL) {
		if (!has_bits(edge))
			return TD_EDGE_STUCK;
		if (!take_bit(edge))
			edge->next = td_block_end(block);
		return TD_EDGE_DIRECT;
	}
	if (block->exit == TD_EXIT_RETURN && has_bits(edge))
		return take_bit(edge) ? TD_EDGE_RETURN : TD_EDGE_STUCK;
	// If bits are left, the TIP was deferred until their packet was full.
	edge->left &= (uint8_t)~TD_THEN_TIP;
	return TD_EDGE_TIP;
}

// An edge while it is being made.
struct trail {
	struct td_edge edge;
	uint32_t blocks[TD_STRIDE_BLOCKS];
	const struct td_block *last;
	bool has_left_function;
};

// Returns false if the block must begin another edge.
static bool add_block(struct trail *trail, const struct td_block *block)
{
	struct td_edge *edge = &trail->edge;
	if (trail->last &&
	    (td_exit_is_call(trail->last->exit) || trail->last->function != block->function)) {
		if (trail->has_left_function)
			return false;
		trail->has_left_function = true;
	}
	if (td_exit_is_call(block->exit)) {
		int64_t resume = (int64_t)(td_block_end(block) - edge->address);
		if (edge->calls || resume != (int32_t)resume)
			return false;
		edge->calls = 1;
		edge->resume = (int32_t)resume;
	}
	trail->last = block;
	edge->end = (uint8_t)pass_block(edge, block);
	return true;
}

static struct td_error *make_edge(struct td_decoder *decoder, uint64_t address, unsigned bits,
				  uint32_t key, struct td_edge *edge)
{
	struct trail trail = { { address, key, .left = (uint8_t)key, .next = address } };
	struct td_edge *made = &trail.edge;
	bool is_perishable = false;
	while (made->end == TD_EDGE_DIRECT && made->left != TD_NO_TNT &&
	       made->count < TD_STRIDE_BLOCKS) {
		uint32_t number = TD_NO_BLOCK;
		is_perishable |= td_decoder_is_patchable(decoder, made->next);
		TD_TRY(td_decoder_block(decoder, made->next, bits, &number));
		if (number == TD_NO_BLOCK)
			made->end = TD_EDGE_STUCK;
		else if (add_block(&trail, &decoder->source->blocks.items[number]))
			trail.blocks[made->count++] = number;
		else
			break;
	}
	TD_TRY(td_strides_add(&decoder->strides, trail.blocks, made->count, &made->stride));
	*edge = *made;
	return is_perishable ?
		       td_decoder_note_perishable(decoder, (struct td_perishable){ address, key }) :
		       NULL;
}

struct td_error *td_edges_fill(struct td_decoder *decoder, uint64_t address, unsigned bits,
			       uint32_t key)
{
	struct td_edges *edges = &decoder->edges;
	struct td_edge *slot = td_edge_slot(edges->slots, edges->mask, address, key);
	if (slot->address == address && slot->key == key)
		return NULL;
	struct td_edge *other = neighbour(edges, slot), wanted = *other;
	bool is_new = wanted.address != address || wanted.key != key;
	if (is_new)
		TD_TRY(make_edge(decoder, address, bits, key, &wanted));
	edges->fills += is_new;
	if (slot->key || !is_new)
		*other = *slot;
	*slot = wanted;
	return NULL;
}
