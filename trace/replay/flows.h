// The segments that a trace's queries decoded last.
#pragma once

#include "trace/pt/decoder.h"
#include "trace/replay/packets.h"

#define TD_CACHED_FLOWS 16

struct td_cached_flow {
	struct td_flow flow;
	uint32_t track;
	unsigned flags;
	uint64_t psb;
	uint64_t last_use; // 0 if it holds nothing
	unsigned users;
};

struct td_flows {
	struct td_source *source;
	struct td_packets packets;
	struct td_decoder *decoder;
	struct td_cached_flow cached[TD_CACHED_FLOWS];
	uint64_t uses;
};

// Call td_flows_deinit() even after a failure.
TD_MUST_USE struct td_error *td_flows_init(struct td_flows *flows, struct td_source *source);
void td_flows_deinit(struct td_flows *flows);

// `flags` are td_decode()'s. The flow stays as it is until td_flows_release(). It is partial
// only at a segment's first use, for a reader that comes back is likely to page on.
TD_MUST_USE struct td_error *td_flows_get(struct td_flows *flows, uint32_t track, uint64_t psb,
					  unsigned flags, struct td_prefix needed,
					  struct td_cached_flow **ret);
// Accepts NULL.
void td_flows_release(struct td_cached_flow *cached);

// Into a flow of the caller's, which is not cached. Its strides last until the next decoding.
TD_MUST_USE struct td_error *td_flows_decode_strides(struct td_flows *flows, uint32_t track,
						     uint64_t psb, struct td_flow *flow);
