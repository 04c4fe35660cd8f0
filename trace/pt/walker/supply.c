// Hands a walk its branch packets: sifted if need be, and then as phrases or in batches.
#include "trace/pt/walker/sizes.h"
#include "trace/pt/walker/walk.h"

// Sifting starts small, and again after a gap, which wastes the rest.
#define FIRST_SIFT_BYTES 64U
// It goes on for as long as it removes one byte in so many.
#define WORTH_SIFTING 128
// A batch is of a phrase's size, so that the next can be one. Small ones cost more, so they grow
// after so many without any.
#define PATIENCE 2U
#define MAX_DOUBLINGS 4

_Static_assert(TD_PHRASE_BYTES << MAX_DOUBLINGS <= TD_BATCH_BYTES / 2, "a batch holds no more");

struct supply {
	const uint8_t *at, *end;
	bool is_sifted;
	// The packets from `begin` on came from where this scanner stands.
	struct td_scanner origin;
	const uint8_t *begin;
};

// Takes the scanner back to the origin, and on over the packets that were used.
static void rewind_scanner(struct td_walk *walk, const struct supply *supply,
			   struct td_batch_use use)
{
	walk->scanner = supply->origin;
	for (ptrdiff_t bytes = supply->at - supply->begin; bytes > 0;) {
		struct td_packet packet = td_scanner_next(&walk->scanner);
		bytes -= td_packet_is_of_flow(packet.type) ? packet.size : 0;
	}
	while (use.bits > 0 || use.tips > 0) {
		struct td_packet packet = td_scanner_next(&walk->scanner);
		use.tips -= packet.type == TD_PACKET_TIP;
		use.bits -=
			packet.type == TD_PACKET_TNT ? (ptrdiff_t)td_tnt_count(packet.payload) : 0;
	}
}

static struct td_error *skip_gap(struct td_walk *walk, const struct supply *supply,
				 struct td_batch_use use)
{
	walk->decoder->misses = 0;
	walk->decoder->sift_bytes = TD_MIN(walk->decoder->sift_bytes, FIRST_SIFT_BYTES);
	rewind_scanner(walk, supply, use);
	if (walk->lacks_code)
		return td_walk_skip_gap(walk, TD_CAUSE_UNMAPPED);
	walk->address = td_walk_last_address(walk);
	return td_walk_skip_gap(walk, TD_CAUSE_UNKNOWN_RETURN);
}

// The return stack holds the same addresses after a change of the mappings or the mode.
static struct td_error *update_returns(struct td_walk *walk)
{
	struct td_returns *returns = walk->returns;
	struct td_edges *edges = &walk->decoder->edges;
	uint32_t context = td_decoder_context(walk->decoder, walk->bits);
	for (uint32_t *node = returns->top; context != returns->context && *node; node--)
		TD_TRY(td_edges_node(edges, td_edges_address(edges, *node), context, node));
	returns->context = context;
	return NULL;
}

static size_t next_batch_bytes(struct td_decoder *decoder, bool meets_phrase)
{
	decoder->misses = meets_phrase ? 0 : TD_MIN(decoder->misses + 1, PATIENCE + MAX_DOUBLINGS);
	return (size_t)TD_PHRASE_BYTES << (TD_MAX(decoder->misses, PATIENCE) - PATIENCE);
}

// Takes phrases, and then one batch. `ret_goes_on` is false if the supply is of no more use.
static struct td_error *take_some(struct td_walk *walk, struct supply *supply, bool *ret_goes_on)
{
	struct td_decoder *decoder = walk->decoder;
	const uint8_t *before = supply->at;
	struct td_phrase_miss miss;
	TD_TRY(td_walk_phrases(walk, supply->is_sifted ? &supply->at : &walk->scanner.at,
			       supply->end, &miss));
	if (!supply->is_sifted) {
		supply->origin = walk->scanner;
		supply->begin = supply->at = walk->scanner.at;
	}
	size_t size = next_batch_bytes(decoder, supply->at != before || miss.wants_phrase);
	const uint8_t *past = td_batch_read(&decoder->batch, supply->at, supply->end, size);
	// A deferred TIP may lie beyond such a packet.
	bool needs_sifting = !supply->is_sifted && td_sift_removes(past, supply->end);
	if (needs_sifting)
		decoder->sift_bytes = (size_t)(past - supply->at) + FIRST_SIFT_BYTES;
	*ret_goes_on = !needs_sifting && !walk->is_stuck && past != supply->at;
	if (!*ret_goes_on)
		return NULL;
	if (!supply->is_sifted)
		walk->scanner.at = past;
	struct td_batch_use use;
	TD_TRY(miss.wants_phrase ? td_walk_new_phrase(walk, supply->at, (size_t)(past - supply->at),
						      &miss, &use) :
				   td_walk_batch(walk, supply->at, &use));
	*ret_goes_on = !walk->is_stuck && !use.meets_gap && past != supply->end;
	if (use.meets_gap)
		return skip_gap(walk, supply, use);
	supply->at = past;
	return NULL;
}

static struct supply next_supply(struct td_walk *walk)
{
	struct td_decoder *decoder = walk->decoder;
	struct td_scanner origin = walk->scanner;
	if (!decoder->sift_bytes)
		return (struct supply){ origin.at, origin.end };
	size_t size = td_sift(&walk->scanner, decoder->sift_bytes, decoder->sifted);
	size_t read = (size_t)(walk->scanner.at - origin.at);
	decoder->sift_bytes = (read - size) * WORTH_SIFTING > read ?
				      TD_MIN(decoder->sift_bytes * 2, TD_SIFT_BYTES) :
				      0;
	return (struct supply){ decoder->sifted, decoder->sifted + size, true, origin,
				decoder->sifted };
}

static bool reach_branch(struct td_scanner *scanner)
{
	while (td_sift_removes(scanner->at, scanner->end))
		td_scanner_next(scanner);
	return td_packet_is_branch(scanner->at, td_packet_read(scanner->at, scanner->end).type);
}

struct td_error *td_walk_branches(struct td_walk *walk)
{
	while (walk->is_tracing && reach_branch(&walk->scanner)) {
		struct supply supply = next_supply(walk);
		TD_TRY(td_walk_make_room(walk));
		if (walk->is_stuck)
			break;
		TD_TRY(update_returns(walk));
		for (bool goes_on = true; goes_on;)
			TD_TRY(take_some(walk, &supply, &goes_on));
	}
	return NULL;
}
