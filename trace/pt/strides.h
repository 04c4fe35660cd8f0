// Strides: a few blocks that ran one after another, known by one number. They shorten a flow to
// about a third, for readers that can work out once what each stride means to them. Not
// thread-safe.
#pragma once

#include "trace/pt/flow.h"

#define TD_STRIDE_BLOCKS 7

// Of the branches between its blocks, at most one is a call or leads to another function, and none
// is a return or an indirect branch.
struct td_stride {
	uint32_t count;
	uint32_t blocks[TD_STRIDE_BLOCKS];
};

// All zeroes is an empty table.
struct td_strides {
	TD_VEC(struct td_stride) list;
	struct td_map by_hash;
	uint32_t generation; // how often it was emptied
};

// Equal strides get one number.
TD_MUST_USE struct td_error *td_strides_add(struct td_strides *strides, const uint32_t *blocks,
					    uint32_t count, uint32_t *ret);
// Leaves it empty.
void td_strides_deinit(struct td_strides *strides);

// Adds one block to the strides of a flow.
TD_MUST_USE struct td_error *td_strides_append(struct td_strides *strides, struct td_flow *flow,
					       uint32_t block);
// These turn all of a flow's blocks into strides, and back.
TD_MUST_USE struct td_error *td_strides_pack(struct td_strides *strides, struct td_flow *flow);
TD_MUST_USE struct td_error *td_strides_unpack(const struct td_strides *strides,
					       struct td_flow *flow);
