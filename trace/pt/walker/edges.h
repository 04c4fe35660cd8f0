// A node is an address in some context, known by number. An edge is the stride that runs from a
// node, given a window of TNT bits. Each node has a row with an edge for every window, and each
// edge names the next node, so following the program takes no search.
#pragma once

#include "base/slab.h"
#include "base/vec.h"
#include "trace/pt/walker/batch.h"

struct td_decoder;

// A node's number is the offset of its row in the table.
#define TD_ROW_BYTES (TD_WINDOW_UNIT << TD_WINDOW_BITS)
// It has no edges that can be taken.
#define TD_NO_NODE 0

// The bits between an edge's end and the next TIP, as an unsigned number, must be below its reach.
// That one comparison finds all that is unusual.
enum td_reach {
	TD_REACH_NOWHERE = 0, // it is not yet made, or ends in a return whose bit is 0
	TD_REACH_TIP = 1,     // it ends in an indirect branch
	TD_REACH_DIRECT = INT8_MIN,
	TD_REACH_RETURN = INT8_MIN + 2,
};

struct td_edge {
	uint32_t next;	 // unless a TIP or the return stack says that
	uint32_t resume; // what its call pushes on the return stack, if it has one
	uint32_t stride;
	uint8_t count; // of blocks; 0 if it is not yet made
	uint8_t bits;  // how many it uses, with that of a return
	int8_t reach;  // enum td_reach
	int8_t drop;   // its returns less its calls
};

_Static_assert(sizeof(struct td_edge) == TD_WINDOW_UNIT, "a window is an offset in a row");

static inline bool td_edge_returns(const struct td_edge *edge)
{
	return edge->count && (edge->reach == TD_REACH_RETURN || edge->reach == TD_REACH_NOWHERE);
}

struct td_node_slot {
	uint64_t address;
	uint32_t context; // the decoder's; 0 in a free slot
	uint32_t number;
};

// All zeroes is an empty table.
struct td_edges {
	struct td_slab rows;
	TD_VEC(uint64_t) addresses;	   // of each row
	TD_VEC(struct td_node_slot) slots; // a hash table
};

// Whether the table has been made, and is small enough to serve another segment.
bool td_edges_are_kept(const struct td_edges *edges);
// Makes it anew. The nodes are then others.
TD_MUST_USE struct td_error *td_edges_renew(struct td_edges *edges);
// Leaves it empty.
void td_edges_deinit(struct td_edges *edges);

// Whether a single segment has made it far too large.
bool td_edges_are_full(const struct td_edges *edges);

// The node, or a free slot for it.
static inline struct td_node_slot *td_edges_probe(const struct td_edges *edges, uint64_t address,
						  uint32_t context)
{
	for (size_t i = (address + ((uint64_t)context << 24)) * 0x9e3779b97f4a7c15 >> 40;; i++) {
		struct td_node_slot *slot = &edges->slots.items[i & (edges->slots.count - 1)];
		if (TD_LIKELY(slot->address == address && slot->context == context) ||
		    !slot->context)
			return slot;
	}
}

TD_MUST_USE struct td_error *td_edges_add_node(struct td_edges *edges, uint64_t address,
					       uint32_t context, uint32_t *ret);

TD_MUST_USE static inline struct td_error *td_edges_node(struct td_edges *edges, uint64_t address,
							 uint32_t context, uint32_t *ret)
{
	*ret = td_edges_probe(edges, address, context)->number;
	return TD_LIKELY(*ret != TD_NO_NODE) ? NULL :
					       td_edges_add_node(edges, address, context, ret);
}

static inline struct td_edge *td_edge_at(void *rows, size_t node, size_t window)
{
	return (struct td_edge *)((char *)rows + node + window);
}

static inline uint64_t td_edges_address(const struct td_edges *edges, uint32_t node)
{
	return edges->addresses.items[node / TD_ROW_BYTES];
}

// Makes an edge from a node in the decoder's image, unless there is no code.
TD_MUST_USE struct td_error *td_edges_fill(struct td_decoder *decoder, uint32_t node, unsigned bits,
					   unsigned window);

// Drops the edges of a node, if there is one.
void td_edges_forget(struct td_edges *edges, uint64_t address, uint32_t context);
