// The loop that nearly every byte of a trace passes through.
#include "trace/pt/walker/edges.h"
#include "trace/pt/walker/walk.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define MAX_BLOCKS_PER_BYTE 64
#define SPARE_BLOCKS 65536

// The part of the walk that belongs in registers. Its address never leaves this file's inlined
// functions.
struct hot {
	const uint8_t *at;
	uint64_t address, last_ip;
	int64_t top;
	uint32_t *out, *out_limit;
	size_t blocks;
	uint32_t key; // without bits
	uint32_t mask;
	struct td_edge *edges;
	bool has_cycles; // a constant where the loop is compiled
};

struct td_error *td_walk_make_room(struct td_walk *walk)
{
	const struct td_segment *segment = walk->segment;
	struct td_flow *flow = walk->decoder->flow;
	size_t read = (size_t)(walk->scanner.at - segment->track->bytes.data) - segment->begin;
	if (flow->stride_blocks > TD_MIN(read * MAX_BLOCKS_PER_BYTE + SPARE_BLOCKS, UINT32_MAX / 2))
		walk->is_stuck = true;
	return td_vec_reserve(&flow->strides, 1);
}

ALWAYS_INLINE void load(struct hot *hot, const struct td_walk *walk)
{
	const struct td_flow *flow = walk->decoder->flow;
	*hot = (struct hot){
		.at = walk->scanner.at,
		.address = walk->address,
		.last_ip = walk->scanner.last_ip,
		.top = walk->top,
		.out = flow->strides.items + flow->strides.count,
		.out_limit = flow->strides.items + flow->strides.capacity,
		.blocks = flow->stride_blocks,
		.key = td_edge_key(td_decoder_context(walk->decoder, walk->bits), 0),
		.mask = walk->decoder->edges.mask,
		.edges = walk->decoder->edges.slots,
		.has_cycles = hot->has_cycles,
	};
}

ALWAYS_INLINE void save(const struct hot *hot, struct td_walk *walk)
{
	struct td_flow *flow = walk->decoder->flow;
	walk->scanner.at = hot->at;
	walk->address = hot->address;
	walk->scanner.last_ip = hot->last_ip;
	walk->top = hot->top;
	flow->strides.count = (size_t)(hot->out - flow->strides.items);
	flow->stride_blocks = hot->blocks;
}

ALWAYS_INLINE bool is_tip(unsigned header)
{
	return (header & 0x1f) == 0x0d;
}

// A table of eight nibbles, by a header's low three bits: 011 is a CYC of one byte, 111 is a CYC
// that goes on, and the rest are other packets.
#define SHORT_CYC_SIZES (1U << 4 * 3 | 2U << 4 * 7)

// Passes a CYC of one or two bytes, if there is one, without a branch that depends on that.
ALWAYS_INLINE const uint8_t *skip_short_cyc(const uint8_t *at)
{
	uint32_t bytes = (uint32_t)td_load_u64(at);
	if (TD_UNLIKELY((bytes & 0x107) == 0x107 || td_cyc_hides_overflow(at)))
		return at;
	return at + (SHORT_CYC_SIZES >> 4 * (bytes & 7) & 3);
}

// Passes PAD, MTC and CYC. It may end up past the end, if that cuts a packet.
ALWAYS_INLINE const uint8_t *skip_timing(const uint8_t *at, struct td_walk *walk)
{
	for (const uint8_t *from = NULL; at != from && at < walk->scanner.end;) {
		from = at;
		if (*at == 0x59) {
			td_scanner_apply_mtc(&walk->scanner, at[1]);
			at += 2;
		} else if (*at == 0) {
			at += __builtin_ctzll(td_load_u64(at) | 1ULL << 63) / 8;
			at = TD_MIN(at, walk->scanner.end);
		} else if ((*at & 7) == 7 && at[1] & 1) {
			struct td_packet packet = td_packet_read(at, walk->scanner.end);
			at += packet.type == TD_PACKET_IDLE ? packet.size : 0;
		} else if ((*at & 3) == 3) {
			walk->has_cycles = true;
			at = skip_short_cyc(at);
		}
	}
	return at;
}

ALWAYS_INLINE bool take_tip(struct hot *hot, struct td_walk *walk)
{
	// By the upper three bits of the header; 0 where there is no address.
	static const uint8_t sizes[8] = { 0, 3, 5, 7, 7, 0, 9, 0 };
	if (TD_UNLIKELY(!is_tip(*hot->at))) {
		hot->at = skip_timing(hot->at, walk);
		if (!is_tip(*hot->at))
			return false;
	}
	unsigned size = sizes[*hot->at >> 5];
	hot->address = hot->last_ip = td_packet_ip(hot->at, hot->last_ip);
	hot->at += size;
	if (TD_UNLIKELY(!size || hot->at > walk->scanner.end))
		return false;
	hot->at = hot->has_cycles ? skip_short_cyc(hot->at) : hot->at;
	return true;
}

ALWAYS_INLINE bool take_return(struct hot *hot, struct td_walk *walk)
{
	// Between two returns the stack only grows, so this is the time to drop its oldest entries.
	walk->floor = TD_MAX(walk->floor, hot->top - TD_RETURN_STACK_DEPTH);
	hot->address = walk->returns[(uint64_t)hot->top % TD_RETURN_RING];
	return hot->top-- > walk->floor;
}

static __attribute__((noinline, cold)) bool prepare(struct td_walk *walk, uint32_t key,
						    struct td_error **err)
{
	*err = td_walk_make_room(walk);
	if (!*err)
		*err = td_edges_fill(walk->decoder, walk->address, walk->bits, key);
	return !*err && !walk->is_stuck;
}

// Uses up `tnt`, with the TIPs that it needs. Returns false if it cannot.
ALWAYS_INLINE bool follow(struct hot *hot, struct td_walk *walk, unsigned tnt,
			  struct td_error **err)
{
	do {
		uint32_t key = hot->key | tnt;
		struct td_edge *edge = td_edge_slot(hot->edges, hot->mask, hot->address, key);
		if (TD_UNLIKELY(edge->address != hot->address || edge->key != key ||
				hot->out == hot->out_limit)) {
			save(hot, walk);
			bool is_ready = prepare(walk, key, err);
			load(hot, walk);
			if (!is_ready)
				return false;
		}
		*hot->out++ = edge->stride;
		hot->blocks += edge->count;
		walk->returns[(uint64_t)(hot->top + 1) % TD_RETURN_RING] =
			hot->address + (uint64_t)edge->resume;
		hot->top += edge->calls;
		tnt = edge->left;
		if (edge->end == TD_EDGE_TIP) {
			if (TD_UNLIKELY(!take_tip(hot, walk)))
				return false;
		} else if (edge->end == TD_EDGE_DIRECT) {
			hot->address = edge->next;
		} else if (TD_UNLIKELY(edge->end == TD_EDGE_STUCK || !take_return(hot, walk))) {
			return false;
		}
	} while (tnt != TD_NO_TNT);
	return true;
}

// Splits the first six bits, or fewer, off those of a long TNT.
ALWAYS_INLINE unsigned take_slice(uint64_t *bits)
{
	int rest = TD_MAX(63 - __builtin_clzll(*bits) - 6, 0);
	unsigned slice = (unsigned)(*bits >> rest);
	*bits = (*bits & ((1ULL << rest) - 1)) | 1ULL << rest;
	return slice;
}

// A return takes a bit if its packet has one, so a slice that ends early changes nothing for it. An
// indirect branch between two slices takes a deferred TIP, as it would within one.
static __attribute__((noinline)) bool follow_long_tnt(struct td_walk *walk, struct td_error **err)
{
	struct td_packet packet = td_scanner_next(&walk->scanner);
	struct hot hot = { .has_cycles = true };
	load(&hot, walk);
	hot.at = skip_short_cyc(hot.at);
	bool fits = packet.type == TD_PACKET_TNT;
	while (fits && packet.payload != TD_NO_TNT)
		fits = follow(&hot, walk, take_slice(&packet.payload), err);
	save(&hot, walk);
	return fits;
}

// Returns at a packet that is no branch, or to have the loop for CYC packets take over.
ALWAYS_INLINE struct td_error *follow_packets(struct td_walk *walk, bool has_cycles)
{
	struct td_error *err = NULL;
	struct hot hot = { .has_cycles = has_cycles };
	load(&hot, walk);
	const uint8_t *end = walk->scanner.end;
	bool fits = true;
	while (fits && hot.at < end) {
		unsigned header = *hot.at;
		bool is_tnt = !(header & 1) & (header > 2);
		if (TD_LIKELY(is_tnt | is_tip(header))) {
			hot.at += is_tnt;
			hot.at = has_cycles ? skip_short_cyc(hot.at) : hot.at;
			unsigned tnt = is_tnt ? header >> 1 : TD_NO_TNT;
			bool then_tip = is_tip(*hot.at) & (hot.at < end);
			fits = follow(&hot, walk, tnt | then_tip * TD_THEN_TIP, &err);
		} else if (header == 0x02 && hot.at[1] == 0xa3) {
			save(&hot, walk);
			fits = follow_long_tnt(walk, &err);
			load(&hot, walk);
		} else {
			const uint8_t *from = hot.at;
			hot.at = skip_timing(from, walk);
			if (hot.at == from || walk->has_cycles != has_cycles)
				break;
		}
	}
	save(&hot, walk);
	walk->is_stuck |= !fits || hot.at > end;
	return err;
}

struct td_error *td_walk_branches(struct td_walk *walk)
{
	TD_TRY(td_walk_make_room(walk));
	walk->is_stuck |= td_decoder_context(walk->decoder, walk->bits) >= TD_EDGE_CONTEXTS;
	if (!walk->is_stuck && !walk->has_cycles)
		TD_TRY(follow_packets(walk, false));
	return !walk->is_stuck && walk->has_cycles ? follow_packets(walk, true) : NULL;
}
