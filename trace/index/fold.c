#include "trace/index/fold.h"

#include <string.h>

#include "base/unpredictable.h"

// What the loop needs of a stride. A transfer's `when` and `from` go as one number, its start.
struct td_stride_counter {
	uint64_t inner_start, last_start; // of the transfer within it, and of one after it
	uint32_t inner_to, first_block;
	uint32_t function;	 // of the first block
	uint32_t quiet_function; // a successor in this function is no transfer
	uint32_t hits;		 // no chunk has room for more
	uint16_t inner_bytes;	 // 0 if it has no transfer within
	uint16_t blocks;
};

// The same for a phrase, whose transfers count from its start.
struct td_phrase_counter {
	uint64_t last_start;
	uint32_t first_block, function, quiet_function;
	uint32_t hits;
	uint32_t first_transfer;
	uint16_t transfer_count;
	uint16_t blocks; // 0 until it is described
};

// The part of a start that counts instructions.
#define OFFSET_MASK 0xffffff00U
#define PREFETCH_DISTANCE 12
#define TRANSFERS_AHEAD 128

void td_fold_deinit(struct td_fold *fold)
{
	td_vec_free(&fold->counters);
	td_vec_free(&fold->met);
	td_vec_free(&fold->sums);
	td_vec_free(&fold->phrase_counters);
	td_vec_free(&fold->met_phrases);
	td_vec_free(&fold->phrase_transfers);
}

static struct td_stride_counter describe(const struct td_block *blocks,
					 const struct td_stride *stride)
{
	struct td_stride_counter counter = {
		.first_block = stride->blocks[0],
		.function = blocks[stride->blocks[0]].function,
		.blocks = (uint16_t)stride->count,
	};
	for (uint32_t i = 0; i < stride->count; i++) {
		const struct td_block *block = &blocks[stride->blocks[i]];
		if (i && block->function != counter.quiet_function) {
			counter.inner_start = counter.last_start;
			counter.inner_to = stride->blocks[i];
			counter.inner_bytes = sizeof(struct td_transfer);
		}
		counter.last_start =
			(uint64_t)stride->blocks[i] << 32 |
			((counter.last_start & OFFSET_MASK) + ((uint32_t)block->count << 8)) |
			block->exit;
		counter.quiet_function =
			td_exit_moves_stack(block->exit) ? TD_NONE : block->function;
	}
	return counter;
}

// A run while it is being taken.
struct progress {
	struct td_transfer *out; // has its start already
	uint32_t quiet_function;
	int32_t left; // blocks
};

static inline void put_start(struct td_transfer *transfer, uint64_t start)
{
	memcpy(transfer, &start, sizeof(start));
}

// Takes strides up to `end`, for as long as they fit.
// Whether it has transfers cannot be predicted, so both are written, and perhaps overwritten.
static uint32_t *take_strides(struct td_fold *fold, uint32_t *next, const uint32_t *end,
			      struct progress *progress)
{
	struct td_stride_counter *counters = fold->counters.items;
	struct progress at = *progress;
	uint64_t offset = at.out->when & OFFSET_MASK;
	uint32_t *met = fold->met.items + fold->met.count;
	for (; next < end; next++) {
		__builtin_prefetch(
			&counters[next[next + PREFETCH_DISTANCE < end ? PREFETCH_DISTANCE : 0]]
				 .hits);
		__builtin_prefetch(at.out + TRANSFERS_AHEAD, 1);
		struct td_stride_counter *counter = &counters[*next];
		if (TD_UNLIKELY(counter->blocks > at.left))
			break;
		at.left -= counter->blocks;
		*met = *next;
		met += !counter->hits++;
		at.out->to = counter->first_block;
		at.out += td_opaque((size_t)(counter->function != at.quiet_function));
		put_start(at.out, offset + counter->inner_start);
		at.out->to = counter->inner_to;
		at.out = (struct td_transfer *)((char *)at.out + counter->inner_bytes);
		offset += counter->last_start;
		put_start(at.out, offset);
		offset &= OFFSET_MASK;
		at.quiet_function = counter->quiet_function;
	}
	fold->met.count = (size_t)(met - fold->met.items);
	*progress = at;
	return next;
}

static struct td_error *cover_strides(struct td_fold *fold)
{
	const struct td_strides *strides = &fold->decoder->strides;
	if (fold->generation != strides->generation)
		fold->counters.count = 0;
	fold->generation = strides->generation;
	while (fold->counters.count < strides->list.count) {
		const struct td_stride *stride = &strides->list.items[fold->counters.count];
		for (uint32_t i = 0; i < stride->count; i++)
			if (stride->blocks[i] >= fold->sums.count)
				TD_TRY(td_vec_resize(&fold->sums, (size_t)stride->blocks[i] + 1));
		TD_TRY(td_vec_push(&fold->counters,
				   describe(fold->decoder->source->blocks.items, stride)));
	}
	return td_vec_reserve(&fold->met, fold->counters.count - fold->met.count + 1);
}

static struct td_error *cover_phrases(struct td_fold *fold)
{
	const struct td_phrases *phrases = &fold->decoder->phrases;
	if (fold->phrase_generation != phrases->generation)
		fold->phrase_counters.count = fold->phrase_transfers.count = 0;
	fold->phrase_generation = phrases->generation;
	return td_vec_resize(&fold->phrase_counters, phrases->list.count);
}

// Counts the strides of a phrase's first run since td_fold_take_hits(), and describes it.
static struct td_error *meet_phrase(struct td_fold *fold, uint32_t number)
{
	const struct td_phrases *phrases = &fold->decoder->phrases;
	const struct td_phrase *phrase = &phrases->list.items[number];
	uint32_t *strides = phrases->strides.items + phrase->first_stride;
	const struct td_stride_counter *head = &fold->counters.items[*strides];
	struct td_transfers *transfers = &fold->phrase_transfers;
	TD_TRY(td_vec_push(&fold->met_phrases, number));
	TD_TRY(td_vec_reserve(transfers, (size_t)phrase->block_count + 1));
	struct td_transfer *first = transfers->items + transfers->count;
	struct progress progress = { first, head->function, phrase->block_count };
	put_start(first, 0);
	take_strides(fold, strides, strides + phrase->stride_count, &progress);
	struct td_phrase_counter *counter = &fold->phrase_counters.items[number];
	if (counter->blocks)
		return NULL;
	*counter = (struct td_phrase_counter){ .first_block = head->first_block,
					       .function = head->function,
					       .quiet_function = progress.quiet_function,
					       .first_transfer = (uint32_t)transfers->count,
					       .blocks = phrase->block_count };
	memcpy(&counter->last_start, progress.out, sizeof(counter->last_start));
	size_t count = (size_t)(progress.out - first);
	TD_TRY(td_nests_shorten(fold->nests, first, &count));
	counter->transfer_count = (uint16_t)count;
	transfers->count += count;
	return NULL;
}

static void take_phrase(struct td_fold *fold, struct td_phrase_counter *counter,
			struct progress *at)
{
	uint32_t offset = at->out->when & OFFSET_MASK;
	at->out->to = counter->first_block;
	struct td_transfer *out = at->out + (counter->function != at->quiet_function);
	const struct td_transfer *inner = fold->phrase_transfers.items + counter->first_transfer;
	for (size_t i = 0; i < counter->transfer_count; i++) {
		*out = inner[i];
		out++->when += offset;
	}
	put_start(out, offset + counter->last_start);
	*at = (struct progress){ out, counter->quiet_function, at->left - counter->blocks };
	counter->hits++;
}

// Takes strides and phrases for as long as they fit.
static struct td_error *take_whole(struct td_fold *fold, struct td_fold_cursor *cursor,
				   struct progress *progress)
{
	const struct td_flow *flow = cursor->flow;
	uint32_t *strides = flow->strides.items, *next = strides + cursor->stride;
	for (; cursor->repeat < flow->repeats.count; cursor->repeat++) {
		struct td_repeat repeat = flow->repeats.items[cursor->repeat];
		if (next < strides + repeat.first)
			next = take_strides(fold, next, strides + repeat.first, progress);
		if (next < strides + repeat.first || !progress->left)
			break;
		const struct td_phrase *phrase = &fold->decoder->phrases.list.items[repeat.phrase];
		if (phrase->block_count > progress->left)
			continue;
		struct td_phrase_counter *counter = &fold->phrase_counters.items[repeat.phrase];
		if (!counter->hits)
			TD_TRY(meet_phrase(fold, repeat.phrase));
		take_phrase(fold, counter, progress);
		next += phrase->stride_count;
	}
	if (cursor->repeat == flow->repeats.count)
		next = take_strides(fold, next, strides + flow->strides.count, progress);
	cursor->stride = (size_t)(next - strides);
	return NULL;
}

struct td_error *td_fold_run(struct td_fold *fold, struct td_fold_cursor *cursor, uint32_t count,
			     struct td_transfers *transfers, struct td_run *ret)
{
	TD_TRY(td_vec_reserve(transfers, (size_t)count + 1));
	TD_TRY(cover_strides(fold) ?: cover_phrases(fold));
	struct td_transfer *first = transfers->items + transfers->count;
	struct progress progress = { first, TD_NONE, (int32_t)count };
	put_start(first, 0);
	TD_TRY(take_whole(fold, cursor, &progress));
	if (progress.left) {
		struct td_strides *strides = &fold->decoder->strides;
		uint32_t *next = &cursor->flow->strides.items[cursor->stride];
		struct td_stride stride = strides->list.items[*next];
		uint32_t head = 0, left = (uint32_t)progress.left;
		TD_TRY(td_strides_add(strides, stride.blocks, left, &head));
		TD_TRY(td_strides_add(strides, stride.blocks + left, stride.count - left, next));
		TD_TRY(cover_strides(fold));
		take_strides(fold, &head, &head + 1, &progress);
	}
	*ret = (struct td_run){ (uint32_t)(progress.out - first), td_transfer_offset(progress.out),
				progress.out->from };
	transfers->count += ret->transfer_count;
	return NULL;
}

// Adds the hits of the phrases that were met, but for the first, to those of their strides.
static void spread_phrase_hits(struct td_fold *fold)
{
	const struct td_phrases *phrases = &fold->decoder->phrases;
	td_vec_each (number, &fold->met_phrases) {
		const struct td_phrase *phrase = &phrases->list.items[*number];
		const uint32_t *strides = phrases->strides.items + phrase->first_stride;
		uint32_t more = fold->phrase_counters.items[*number].hits - 1;
		for (size_t i = 0; more && i < phrase->stride_count; i++)
			fold->counters.items[strides[i]].hits += more;
		fold->phrase_counters.items[*number].hits = 0;
	}
	fold->met_phrases.count = 0;
}

// Adds the hits of the strides that were met to `sums`, and lists each block when it gets its
// first.
static size_t sum_hits(struct td_fold *fold, struct td_hits *hits)
{
	const struct td_stride *strides = fold->decoder->strides.list.items;
	const uint32_t *met = fold->met.items;
	uint64_t *sums = fold->sums.items;
	size_t listed = 0;
	for (size_t i = 0, count = fold->met.count; i < count; i++) {
		uint32_t upcoming = met[TD_MIN(i + PREFETCH_DISTANCE, count - 1)];
		__builtin_prefetch(&strides[upcoming]);
		__builtin_prefetch(&fold->counters.items[upcoming].hits);
		const struct td_stride *stride = &strides[met[i]];
		uint32_t *stride_hits = &fold->counters.items[met[i]].hits;
		for (uint32_t j = 0; j < stride->count; j++) {
			uint32_t block = stride->blocks[j];
			hits[listed].block = block;
			listed += td_opaque((size_t)!sums[block]);
			sums[block] += *stride_hits;
		}
		*stride_hits = 0;
	}
	return listed;
}

struct td_error *td_fold_take_hits(struct td_fold *fold, struct td_hit_list *hits)
{
	TD_TRY(td_vec_reserve(hits,
			      TD_MIN(fold->met.count * TD_STRIDE_BLOCKS, fold->sums.count) + 1));
	spread_phrase_hits(fold);
	hits->count = sum_hits(fold, hits->items);
	fold->met.count = 0;
	td_vec_each (hit, hits) {
		hit->count = fold->sums.items[hit->block];
		fold->sums.items[hit->block] = 0;
	}
	return NULL;
}
