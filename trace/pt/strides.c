#include "trace/pt/strides.h"

#include <string.h>

struct td_error *td_strides_add(struct td_strides *strides, const uint32_t *blocks, uint32_t count,
				uint32_t *ret)
{
	struct td_stride stride = { count };
	uint64_t hash = 0;
	for (uint32_t i = 0; i < count; i++) {
		stride.blocks[i] = blocks[i];
		hash = (hash ^ hash >> 32 ^ blocks[i]) * 0x9e3779b97f4a7c15;
	}
	for (; (*ret = td_map_get(&strides->by_hash, hash)) != TD_NONE; hash++) {
		if (memcmp(&strides->list.items[*ret], &stride, sizeof(stride)) == 0)
			return NULL;
	}
	*ret = (uint32_t)strides->list.count;
	TD_TRY(td_vec_push(&strides->list, stride));
	return td_map_put(&strides->by_hash, hash, *ret);
}

void td_strides_deinit(struct td_strides *strides)
{
	td_vec_free(&strides->list);
	td_map_free(&strides->by_hash);
	strides->generation++;
}

struct td_error *td_strides_append(struct td_strides *strides, struct td_flow *flow, uint32_t block)
{
	uint32_t stride = 0;
	TD_TRY(td_strides_add(strides, &block, 1, &stride));
	flow->stride_blocks++;
	return td_vec_push(&flow->strides, stride);
}

struct td_error *td_strides_pack(struct td_strides *strides, struct td_flow *flow)
{
	td_vec_each (block, &flow->blocks)
		TD_TRY(td_strides_append(strides, flow, *block));
	flow->blocks.count = 0;
	return NULL;
}

struct td_error *td_strides_unpack(const struct td_strides *strides, struct td_flow *flow)
{
	TD_TRY(td_vec_reserve(&flow->blocks, flow->stride_blocks + TD_STRIDE_BLOCKS));
	uint32_t *next = flow->blocks.items + flow->blocks.count;
	td_vec_each (number, &flow->strides) {
		const struct td_stride *stride = &strides->list.items[*number];
		memcpy(next, stride->blocks, sizeof(stride->blocks));
		next += stride->count;
	}
	flow->blocks.count += flow->stride_blocks;
	flow->strides.count = flow->repeats.count = flow->stride_blocks = 0;
	return NULL;
}
