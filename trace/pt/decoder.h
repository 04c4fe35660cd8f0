// Turns segments into flows. A decoder belongs to one thread.
#pragma once

#include "trace/pt/attribution.h"
#include "trace/pt/strides.h"
#include "trace/pt/walker/edges.h"
#include "trace/pt/walker/phrases.h"
#include "trace/pt/walker/sift.h"

#define TD_DECODER_CACHE_SLOTS (1 << 18)

struct td_cached_block {
	uint64_t address;
	uint32_t context; // the image, and the mode
	uint32_t block;
};

// Names what a patch can outdate: a cached block, or the edges of a node.
struct td_perishable {
	uint64_t address;
	uint32_t context; // of a node; 0 for a block
};

struct td_decoder {
	struct td_source *source;
	struct td_flow *flow; // the one being written
	struct td_owner owner;
	struct td_attribution attribution;
	struct td_image image; // if there is an owner
	// With the kernel in the trace, the owner or the image can change while tracing stays on.
	// They hold up to this time.
	uint64_t last_tsc;
	struct td_strides strides;
	// The walker's, once it has run.
	struct td_edges edges;
	struct td_phrases phrases;
	struct td_batch batch;
	unsigned misses;   // batches since it last took or made a phrase
	size_t sift_bytes; // how many to sift next; 0 while branches come with nothing between
	uint8_t sifted[TD_SIFTED_ROOM];
	// These go when the image's patches change. The rest of both caches stays.
	TD_VEC(struct td_perishable) perishables;
	struct td_cached_block cache[TD_DECODER_CACHE_SLOTS];
};

enum td_decode_flags {
	TD_DECODE_LIBIPT = 1,			// never by the fast walker
	TD_DECODE_TICKS = 2 | TD_DECODE_LIBIPT, // also note the time
	TD_DECODE_STRIDES = 4, // give strides, not blocks; they last until td_decoder_trim()
};

TD_MUST_USE struct td_error *td_decoder_new(struct td_source *source, struct td_decoder **ret);
// Accepts NULL.
void td_decoder_free(struct td_decoder *decoder);

// Replaces the contents of `flow`. What is wrong with the trace becomes a mark, not a failure.
TD_MUST_USE struct td_error *td_decode(struct td_decoder *decoder, const struct td_segment *segment,
				       unsigned flags, struct td_flow *flow);

// Forgets the phrases or the strides, if they have become many.
void td_decoder_trim(struct td_decoder *decoder);

// The rest is for the code that does the decoding.

// Settles the owner and the image from here on by the scanner's time, and leaves a mark of `kind`.
TD_MUST_USE struct td_error *td_decoder_begin_run(struct td_decoder *decoder,
						  const struct td_segment *segment,
						  const struct td_scanner *scanner,
						  enum td_mark_kind kind);

// These leave the mark for tracing that went off: with the end of `last`, or before `address`.
TD_MUST_USE struct td_error *td_decoder_disable(struct td_decoder *decoder,
						const struct td_block *last);
TD_MUST_USE struct td_error *td_decoder_suspend(struct td_decoder *decoder, uint64_t address);

// The mark for a gap at `address`. `offset` is in the track.
struct td_mark td_decoder_gap(const struct td_decoder *decoder, enum td_cause cause,
			      uint64_t address, uint64_t offset);

static inline bool td_decoder_run_is_over(const struct td_decoder *decoder,
					  const struct td_scanner *scanner)
{
	return scanner->tsc > decoder->last_tsc;
}

TD_MUST_USE struct td_error *td_decoder_fill_cache(struct td_decoder *decoder,
						   struct td_cached_block *slot, uint64_t address,
						   unsigned bits);

// Whether the block at an address depends on the image's patches.
static inline bool td_decoder_is_patchable(const struct td_decoder *decoder, uint64_t address)
{
	const struct td_patches *patches = &decoder->source->code.patches;
	return patches->list.count && td_patches_cell(patches, address).is_patched;
}

// Call it before caching the thing.
TD_MUST_USE struct td_error *td_decoder_note_perishable(struct td_decoder *decoder,
							struct td_perishable perishable);

static inline struct td_cached_block *td_decoder_slot(struct td_decoder *decoder, uint64_t address)
{
	return &decoder->cache[(address >> 2 ^ address >> 20 ^ address << 16) %
			       TD_DECODER_CACHE_SLOTS];
}

// All that a block depends on, beside its address and the patches.
static inline uint32_t td_decoder_context(const struct td_decoder *decoder, unsigned bits)
{
	return decoder->image.id << 3 | bits / 16;
}

// The block at an address of the current image, or TD_NO_BLOCK.
TD_MUST_USE static inline struct td_error *td_decoder_block(struct td_decoder *decoder,
							    uint64_t address, unsigned bits,
							    uint32_t *ret)
{
	struct td_cached_block *slot = td_decoder_slot(decoder, address);
	uint32_t context = td_decoder_context(decoder, bits);
	if (TD_UNLIKELY(slot->address != address || slot->context != context)) {
		TD_TRY(td_decoder_fill_cache(decoder, slot, address, bits));
		slot->context = context;
	}
	*ret = slot->block;
	return NULL;
}
