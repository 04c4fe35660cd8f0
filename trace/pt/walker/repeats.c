// Takes the phrases that a walk meets, and makes new ones.
#include "trace/pt/walker/walk.h"

// As many as td_walk_make_room() allows for.
#define PHRASES_PER_ROUND (TD_RETURNS_ROOM / TD_PHRASE_RETURNS - 1)
#define MAX_PHRASE_STRIDES 256
// Higher, and the stack could lose addresses that the phrase goes on to use.
#define MAX_HEIGHT (TD_RETURN_STACK_DEPTH / 2)
// Every TIP replaces these.
#define LOWER_IP_BITS 16

static inline uint64_t mix(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_of(const struct td_phrase_key *key)
{
	uint64_t salt = 0x9e3779b97f4a7c15;
	uint64_t hash = mix(key->upper_ip ^ salt, ((uint64_t)key->epoch << 32 | key->node) - salt);
#pragma GCC unroll 8
	for (size_t i = 0; i < TD_COUNT(key->packets); i += 2) {
		salt *= 0xbf58476d1ce4e5b9;
		hash += mix(key->packets[i] ^ salt, key->packets[i + 1] - salt);
	}
	return hash;
}

static inline bool fits(const struct td_phrase *phrase, const struct td_phrase_key *key,
			const uint32_t *top)
{
	uint64_t keys = (phrase->key.upper_ip ^ key->upper_ip) | (phrase->key.node ^ key->node) |
			(phrase->key.epoch ^ key->epoch);
#pragma GCC unroll 8
	for (size_t i = 0; i < TD_COUNT(key->packets); i++)
		keys |= phrase->key.packets[i] ^ key->packets[i];
	const uint32_t *stack = top + 1 - TD_PHRASE_RETURNS;
	uint32_t returns = 0;
	for (size_t i = 0; i < TD_PHRASE_RETURNS; i++)
		returns |= (phrase->popped[i] ^ stack[i]) &
			   -(uint32_t)(phrase->popped[i] != TD_NO_NODE);
	return !(keys | returns);
}

// Returns its number, or TD_NONE.
static inline uint32_t find(const struct td_phrases *phrases, const struct td_phrase_key *key,
			    uint64_t hash, const uint32_t *top)
{
	const struct td_phrase_slot *home = td_phrases_home(phrases, hash);
	for (const struct td_phrase_slot *slot = home; slot < home + TD_PHRASE_PROBES && slot->tag;
	     slot++) {
		if (slot->tag == td_phrase_tag(hash) &&
		    fits(&phrases->list.items[slot->number], key, top))
			return slot->number;
	}
	return TD_NONE;
}

// The flow has room for it.
static inline void take(struct td_walk *walk, uint32_t number)
{
	const struct td_phrases *phrases = &walk->decoder->phrases;
	const struct td_phrase *phrase = &phrases->list.items[number];
	struct td_flow *flow = walk->decoder->flow;
	flow->repeats.items[flow->repeats.count++] =
		(struct td_repeat){ (uint32_t)flow->strides.count, number };
	memcpy(flow->strides.items + flow->strides.count,
	       phrases->strides.items + phrase->first_stride,
	       phrase->stride_count * sizeof(uint32_t));
	flow->strides.count += phrase->stride_count;
	flow->stride_blocks += phrase->block_count;

	uint32_t *top = walk->returns->top;
	top[phrase->height - TD_RETURN_STACK_DEPTH] = TD_NO_NODE;
	top -= phrase->pops;
	memcpy(top + 1, phrase->pushed, sizeof(phrase->pushed));
	walk->returns->top = top + phrase->pushes;
	walk->scanner.last_ip = phrase->has_tip ? phrase->last_ip : walk->scanner.last_ip;
}

// Returns false if it has taken a whole round, and so has not missed.
static bool take_round(struct td_walk *walk, const uint8_t **at, const uint8_t *end, uint32_t *node,
		       struct td_phrase_miss *miss)
{
	struct td_phrases *phrases = &walk->decoder->phrases;
	for (unsigned taken = 0; taken < PHRASES_PER_ROUND; taken++) {
		if (end - *at < TD_PHRASE_BYTES)
			return true;
		struct td_phrase_key key = { .upper_ip = walk->scanner.last_ip >> LOWER_IP_BITS,
					     .node = *node,
					     .epoch = phrases->epoch };
		memcpy(key.packets, *at, sizeof(key.packets));
		uint64_t hash = hash_of(&key);
		uint32_t number = find(phrases, &key, hash, walk->returns->top);
		if (number == TD_NONE) {
			*miss = (struct td_phrase_miss){ key, hash };
			td_phrases_count(phrases, miss);
			return true;
		}
		take(walk, number);
		*at += phrases->list.items[number].size;
		*node = phrases->list.items[number].next;
	}
	return false;
}

struct td_error *td_walk_phrases(struct td_walk *walk, const uint8_t **at, const uint8_t *end,
				 struct td_phrase_miss *ret)
{
	struct td_decoder *decoder = walk->decoder;
	ret->wants_phrase = false;
	uint32_t node = TD_NO_NODE;
	TD_TRY(td_edges_node(&decoder->edges, walk->address, walk->returns->context, &node));
	for (bool has_missed = false; !has_missed && !walk->is_stuck;) {
		TD_TRY(td_vec_reserve(&decoder->flow->repeats, PHRASES_PER_ROUND));
		TD_TRY(td_vec_reserve(&decoder->flow->strides,
				      (size_t)PHRASES_PER_ROUND * MAX_PHRASE_STRIDES));
		has_missed = take_round(walk, at, end, &node, ret);
		TD_TRY(td_walk_make_room(walk));
	}
	walk->address = td_edges_address(&decoder->edges, node);
	return NULL;
}

// What some blocks did to the return stack.
struct levels {
	int last, lowest, highest;
	int32_t bits; // of the batch, so far
	uint32_t tips;
};

static void pass_block(struct levels *levels, const struct td_batch *batch, enum td_exit exit)
{
	bool is_at_tip = levels->tips < batch->tip_count &&
			 batch->tips[levels->tips].position == levels->bits;
	bool pops = exit == TD_EXIT_RETURN && !is_at_tip;
	bool takes_bit = pops || exit == TD_EXIT_CONDITIONAL;
	levels->bits += takes_bit;
	levels->tips += !takes_bit && td_exit_needs_packet(exit);
	levels->last += td_exit_is_call(exit) - pops;
	levels->lowest = TD_MIN(levels->lowest, levels->last);
	levels->highest = TD_MAX(levels->highest, levels->last);
}

// Fills in the counts of a phrase with these strides. Returns false if one is too high.
static bool measure(const struct td_decoder *decoder, const uint32_t *strides, size_t count,
		    struct td_phrase *phrase)
{
	if (count > MAX_PHRASE_STRIDES)
		return false;
	struct levels levels = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct td_stride *stride = &decoder->strides.list.items[strides[i]];
		for (uint32_t j = 0; j < stride->count; j++)
			pass_block(&levels, &decoder->batch,
				   decoder->source->blocks.items[stride->blocks[j]].exit);
		phrase->block_count += (uint16_t)stride->count;
	}
	phrase->stride_count = (uint16_t)count;
	phrase->pops = (uint8_t)-levels.lowest;
	phrase->pushes = (uint8_t)(levels.last - levels.lowest);
	phrase->height = (uint8_t)levels.highest;
	return -levels.lowest <= TD_PHRASE_RETURNS &&
	       levels.last - levels.lowest <= TD_PHRASE_RETURNS && levels.highest <= MAX_HEIGHT;
}

struct td_error *td_walk_new_phrase(struct td_walk *walk, const uint8_t *packets, size_t size,
				    const struct td_phrase_miss *miss, struct td_batch_use *ret)
{
	struct td_decoder *decoder = walk->decoder;
	struct td_phrase phrase = { .size = (uint8_t)size, .has_tip = decoder->batch.tip_count };
	memcpy(phrase.popped, walk->returns->top + 1 - TD_PHRASE_RETURNS, sizeof(phrase.popped));
	size_t first = decoder->flow->strides.count;
	TD_TRY(td_walk_batch(walk, packets, ret));
	const uint32_t *strides = decoder->flow->strides.items + first;
	size_t count = decoder->flow->strides.count - first;
	if (walk->is_stuck || ret->meets_gap || size > TD_PHRASE_BYTES || !count ||
	    !measure(decoder, strides, count, &phrase))
		return NULL;
	memset(phrase.popped, TD_NO_NODE, (TD_PHRASE_RETURNS - phrase.pops) * sizeof(uint32_t));
	memcpy(phrase.pushed, walk->returns->top + 1 - phrase.pushes,
	       phrase.pushes * sizeof(uint32_t));
	phrase.last_ip = walk->scanner.last_ip;
	TD_TRY(td_edges_node(&decoder->edges, walk->address, walk->returns->context, &phrase.next));
	return td_phrases_add(&decoder->phrases, miss, &phrase, strides);
}
