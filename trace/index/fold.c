#include "trace/index/fold.h"

// What the loop needs of a stride. While `hits` is 0, the rest is unset.
struct td_stride_counter {
	uint64_t hits;
	uint32_t step; // as a transfer's `when`
	uint32_t first_block, last_block;
	uint32_t function;	 // of the first block
	uint32_t quiet_function; // a successor in this function is no transfer
	struct td_transfer inner;
	uint16_t inner_bytes; // 0 if it has no transfer within
	uint16_t blocks;
};

void td_fold_deinit(struct td_fold *fold)
{
	td_vec_free(&fold->counters);
	td_vec_free(&fold->met);
	td_vec_free(&fold->positions);
}

static __attribute__((noinline, cold)) void meet_stride(struct td_fold *fold, uint32_t number)
{
	const struct td_stride *stride = &fold->strides->list.items[number];
	struct td_stride_counter counter = {
		.first_block = stride->blocks[0],
		.function = fold->blocks[stride->blocks[0]].function,
		.blocks = (uint16_t)stride->count,
	};
	for (uint32_t i = 0; i < stride->count; i++) {
		const struct td_block *block = &fold->blocks[stride->blocks[i]];
		if (i && block->function != counter.quiet_function) {
			counter.inner = (struct td_transfer){ counter.step, counter.last_block,
							      stride->blocks[i] };
			counter.inner_bytes = sizeof(counter.inner);
		}
		counter.step =
			(counter.step & ~0xffU) + ((uint32_t)block->count << 8 | block->exit);
		counter.last_block = stride->blocks[i];
		counter.quiet_function =
			td_exit_moves_stack(block->exit) ? TD_NONE : block->function;
	}
	fold->counters.items[number] = counter;
	fold->met.items[fold->met.count++] = number;
}

// Hides from the compiler that a value is 0 or 1, or it would branch on it.
static inline size_t opaque(size_t value)
{
	__asm__("" : "+r"(value));
	return value;
}

// A run while it is being taken.
struct progress {
	struct td_transfer *out;
	uint32_t when, last_block, quiet_function;
	uint32_t left; // blocks
};

// Takes strides for as long as they fit. Every stride of the trace passes through this loop.
// Whether it has transfers cannot be predicted, so both are written, and perhaps overwritten.
static uint32_t *take_strides(struct td_fold *fold, uint32_t *next, struct progress *progress)
{
	struct td_stride_counter *counters = fold->counters.items;
	struct progress at = *progress;
	for (; at.left; next++) {
		struct td_stride_counter *counter = &counters[*next];
		if (TD_UNLIKELY(!counter->hits)) {
			if (fold->strides->list.items[*next].count > at.left)
				break;
			meet_stride(fold, *next);
		}
		if (TD_UNLIKELY(counter->blocks > at.left))
			break;
		at.left -= counter->blocks;
		counter->hits++;
		*at.out = (struct td_transfer){ at.when, at.last_block, counter->first_block };
		at.out += opaque(counter->function != at.quiet_function);
		at.when &= ~0xffU;
		*at.out = (struct td_transfer){ at.when + counter->inner.when, counter->inner.from,
						counter->inner.to };
		at.out = (struct td_transfer *)((char *)at.out + counter->inner_bytes);
		at.when += counter->step;
		at.last_block = counter->last_block;
		at.quiet_function = counter->quiet_function;
	}
	*progress = at;
	return next;
}

static struct td_error *cover_strides(struct td_fold *fold)
{
	TD_TRY(td_vec_resize(&fold->counters,
			     TD_MAX(fold->counters.count, fold->strides->list.count)));
	return td_vec_reserve(&fold->met, fold->counters.count - fold->met.count);
}

struct td_error *td_fold_run(struct td_fold *fold, uint32_t **next, uint32_t count,
			     struct td_transfers *transfers, struct td_run *ret)
{
	TD_TRY(td_vec_reserve(transfers, (size_t)count + 1));
	TD_TRY(cover_strides(fold));
	struct td_transfer *first = transfers->items + transfers->count;
	struct progress progress = { first, .quiet_function = TD_NONE, .left = count };
	*next = take_strides(fold, *next, &progress);
	if (progress.left) {
		struct td_stride stride = fold->strides->list.items[**next];
		uint32_t head = 0;
		TD_TRY(td_strides_add(fold->strides, stride.blocks, progress.left, &head));
		TD_TRY(td_strides_add(fold->strides, stride.blocks + progress.left,
				      stride.count - progress.left, *next));
		TD_TRY(cover_strides(fold));
		take_strides(fold, &head, &progress);
	}
	*ret = (struct td_run){ (uint32_t)(progress.out - first), progress.when >> 8,
				progress.last_block };
	transfers->count += ret->transfer_count;
	return NULL;
}

static struct td_error *add_hits(struct td_fold *fold, struct td_hit_list *hits, uint32_t block,
				 uint64_t count)
{
	if (block >= fold->positions.count)
		TD_TRY(td_vec_resize(&fold->positions, (size_t)block + 1));
	uint32_t *position = &fold->positions.items[block];
	if (!*position) {
		TD_TRY(td_vec_push(hits, (struct td_hits){ block }));
		*position = (uint32_t)hits->count;
	}
	hits->items[*position - 1].count += count;
	return NULL;
}

struct td_error *td_fold_take_hits(struct td_fold *fold, struct td_hit_list *hits)
{
	td_vec_each (number, &fold->met) {
		const struct td_stride *stride = &fold->strides->list.items[*number];
		struct td_stride_counter *counter = &fold->counters.items[*number];
		for (uint32_t i = 0; i < stride->count; i++)
			TD_TRY(add_hits(fold, hits, stride->blocks[i], counter->hits));
		counter->hits = 0;
	}
	fold->met.count = 0;
	td_vec_each (hit, hits)
		fold->positions.items[hit->block] = 0;
	return NULL;
}
