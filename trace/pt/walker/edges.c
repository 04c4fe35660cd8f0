#include "trace/pt/walker/edges.h"

#include "trace/pt/decoder.h"

#define MAX_KEPT_NODES ((size_t)1 << 18)
#define MAX_NODES (2 * MAX_KEPT_NODES)
#define FIRST_SLOTS 1024

static struct td_error *add_row(struct td_edges *edges, uint64_t address)
{
	TD_TRY(td_slab_ensure(&edges->rows, (edges->addresses.count + 1) * TD_ROW_BYTES));
	// A page that is first read, and then written, would fault twice.
	memset((char *)edges->rows.items + edges->addresses.count * TD_ROW_BYTES, 0, TD_ROW_BYTES);
	return td_vec_push(&edges->addresses, address);
}

bool td_edges_are_kept(const struct td_edges *edges)
{
	return edges->addresses.count && edges->addresses.count <= MAX_KEPT_NODES;
}

struct td_error *td_edges_renew(struct td_edges *edges)
{
	td_edges_deinit(edges);
	TD_TRY(td_slab_init(&edges->rows, MAX_NODES * TD_ROW_BYTES));
	TD_TRY(td_vec_resize(&edges->slots, FIRST_SLOTS));
	return add_row(edges, 0);
}

void td_edges_deinit(struct td_edges *edges)
{
	td_slab_deinit(&edges->rows);
	td_vec_free(&edges->addresses);
	td_vec_free(&edges->slots);
}

bool td_edges_are_full(const struct td_edges *edges)
{
	return edges->addresses.count > MAX_NODES - TD_BATCH_BYTES;
}

static struct td_error *grow_slots(struct td_edges *edges)
{
	struct td_edges larger = { 0 };
	TD_TRY(td_vec_resize(&larger.slots, edges->slots.count * 2));
	td_vec_each (node, &edges->slots)
		if (node->context)
			*td_edges_probe(&larger, node->address, node->context) = *node;
	td_vec_free(&edges->slots);
	edges->slots = larger.slots;
	return NULL;
}

struct td_error *td_edges_add_node(struct td_edges *edges, uint64_t address, uint32_t context,
				   uint32_t *ret)
{
	if (edges->addresses.count >= edges->slots.count / 2)
		TD_TRY(grow_slots(edges));
	*ret = (uint32_t)edges->addresses.count * TD_ROW_BYTES;
	TD_TRY(add_row(edges, address));
	*td_edges_probe(edges, address, context) = (struct td_node_slot){ address, context, *ret };
	return NULL;
}

void td_edges_forget(struct td_edges *edges, uint64_t address, uint32_t context)
{
	if (edges->slots.count)
		memset(td_edge_at(edges->rows.items,
				  td_edges_probe(edges, address, context)->number, 0),
		       0, TD_ROW_BYTES);
}

// An edge while it is being made.
struct trail {
	struct td_edge edge;
	unsigned window;
	uint64_t next;
	uint32_t blocks[TD_STRIDE_BLOCKS];
	const struct td_block *last, *call;
	bool has_left_function;
};

static bool take_bit(struct trail *trail)
{
	return trail->window & TD_ROW_BYTES >> ++trail->edge.bits;
}

// Returns false if the block must begin another edge.
static bool add_block(struct trail *trail, const struct td_block *block)
{
	bool needs_bit = block->exit == TD_EXIT_CONDITIONAL || block->exit == TD_EXIT_RETURN;
	bool leaves_function = trail->last && (td_exit_is_call(trail->last->exit) ||
					       trail->last->function != block->function);
	if ((needs_bit && trail->edge.bits == TD_WINDOW_BITS) ||
	    (leaves_function && trail->has_left_function) ||
	    (td_exit_is_call(block->exit) && trail->call))
		return false;
	trail->has_left_function |= leaves_function;
	trail->call = td_exit_is_call(block->exit) ? block : trail->call;
	trail->last = block;
	trail->next = block->target;
	if (block->exit == TD_EXIT_CONDITIONAL) {
		trail->next = take_bit(trail) ? block->target : td_block_end(block);
	} else if (block->exit == TD_EXIT_RETURN) {
		trail->edge.reach = take_bit(trail) ? TD_REACH_RETURN : TD_REACH_NOWHERE;
	} else if (td_exit_needs_packet(block->exit)) {
		trail->edge.reach = TD_REACH_TIP;
	}
	return true;
}

static struct td_error *blaze(struct td_decoder *decoder, unsigned bits, struct trail *trail)
{
	struct td_perishable node = { trail->next, td_decoder_context(decoder, bits) };
	bool is_perishable = false;
	while (trail->edge.reach == TD_REACH_DIRECT && trail->edge.count < TD_STRIDE_BLOCKS) {
		uint32_t number = TD_NO_BLOCK;
		is_perishable |= td_decoder_is_patchable(decoder, trail->next);
		TD_TRY(td_decoder_block(decoder, trail->next, bits, &number));
		if (number == TD_NO_BLOCK ||
		    !add_block(trail, &decoder->source->blocks.items[number]))
			break;
		trail->blocks[trail->edge.count++] = number;
	}
	return is_perishable ? td_decoder_note_perishable(decoder, node) : NULL;
}

struct td_error *td_edges_fill(struct td_decoder *decoder, uint32_t node, unsigned bits,
			       unsigned window)
{
	struct td_edges *edges = &decoder->edges;
	struct trail trail = { { .reach = TD_REACH_DIRECT },
			       window,
			       td_edges_address(edges, node) };
	struct td_edge *edge = &trail.edge;
	TD_TRY(blaze(decoder, bits, &trail));
	if (!edge->count)
		return NULL;
	uint32_t context = td_decoder_context(decoder, bits);
	if (trail.call)
		TD_TRY(td_edges_node(edges, td_block_end(trail.call), context, &edge->resume));
	edge->next = edge->resume;
	if (edge->reach == TD_REACH_DIRECT)
		TD_TRY(td_edges_node(edges, trail.next, context, &edge->next));
	edge->drop = (int8_t)(td_edge_returns(edge) - (trail.call != NULL));
	TD_TRY(td_strides_add(&decoder->strides, trail.blocks, edge->count, &edge->stride));

	// It is the edge of every window that begins with the bits that it uses.
	unsigned alike = TD_ROW_BYTES >> edge->bits;
	for (unsigned rest = 0; rest < alike; rest += TD_WINDOW_UNIT)
		*td_edge_at(edges->rows.items, node, (window & -alike) + rest) = *edge;
	return NULL;
}
