// The feed of what a compressed feed holds. Streams that follow each other read as one.
#pragma once

#include "trace/bundle/unpack/codec.h"
#include "trace/bundle/unpack/feed.h"
#include "trace/bundle/unpack/spool.h"

// Set the first three members, and leave the rest zero. It must not move once started.
struct td_decompressor {
	const struct td_codec *codec;
	struct td_feed *input;
	struct td_spool *spool; // whose limits apply
	struct td_buffered_feed output;
	void *state;
	bool is_in_stream;
	uint64_t produced_bytes;
};

TD_MUST_USE struct td_error *td_decompressor_start(struct td_decompressor *decompressor,
						   struct td_feed **ret);
void td_decompressor_deinit(struct td_decompressor *decompressor);
