#include "trace/replay/flows.h"

// Past this, the memory of flows that nobody uses is given back before another is decoded.
#define MAX_IDLE_BYTES ((size_t)64 << 20)

struct td_error *td_flows_init(struct td_flows *flows, struct td_source *source)
{
	*flows = (struct td_flows){ .source = source, .packets.source = source };
	return td_decoder_new(source, &flows->decoder);
}

void td_flows_deinit(struct td_flows *flows)
{
	for (size_t i = 0; i < TD_CACHED_FLOWS; i++)
		td_flow_deinit(&flows->cached[i].flow);
	td_decoder_free(flows->decoder);
	td_packets_deinit(&flows->packets);
}

static size_t flow_bytes(const struct td_flow *flow)
{
	return (flow->blocks.capacity + flow->strides.capacity) * sizeof(uint32_t) +
	       flow->repeats.capacity * sizeof(struct td_repeat) +
	       flow->marks.capacity * sizeof(struct td_mark) +
	       flow->ticks.capacity * sizeof(struct td_tick);
}

// The slot to decode into, or NULL if all are in use.
static struct td_cached_flow *evict(struct td_flows *flows)
{
	struct td_cached_flow *oldest = NULL;
	size_t idle_bytes = 0;
	for (size_t i = 0; i < TD_CACHED_FLOWS; i++) {
		struct td_cached_flow *cached = &flows->cached[i];
		if (cached->users)
			continue;
		if (idle_bytes > MAX_IDLE_BYTES) {
			td_flow_deinit(&cached->flow);
			cached->last_use = 0;
		}
		idle_bytes += flow_bytes(&cached->flow);
		if (!oldest || cached->last_use < oldest->last_use)
			oldest = cached;
	}
	return oldest;
}

static struct td_error *decode(struct td_flows *flows, uint32_t track, uint64_t psb, unsigned flags,
			       struct td_prefix needed, struct td_flow *flow)
{
	if (track >= flows->source->tracks.count)
		return td_error_new(TD_INTERNAL, "the index names a track that the trace lacks");
	TD_TRY(td_packets_load(&flows->packets, track, psb));
	struct td_segment segment = td_segment_at(&flows->source->tracks.items[track], psb);
	segment.needed = needed;
	return td_decode(flows->decoder, &segment, flags, flow);
}

struct td_error *td_flows_decode_strides(struct td_flows *flows, uint32_t track, uint64_t psb,
					 struct td_flow *flow)
{
	td_decoder_trim(flows->decoder);
	return decode(flows, track, psb, TD_DECODE_STRIDES, (struct td_prefix){ 0 }, flow);
}

struct td_error *td_flows_get(struct td_flows *flows, uint32_t track, uint64_t psb, unsigned flags,
			      struct td_prefix needed, struct td_cached_flow **ret)
{
	struct td_cached_flow *found = NULL;
	for (size_t i = 0; i < TD_CACHED_FLOWS && !found; i++) {
		struct td_cached_flow *cached = &flows->cached[i];
		if (!cached->last_use || cached->track != track || cached->psb != psb)
			continue;
		if (cached->flow.is_partial)
			needed = (struct td_prefix){ 0 };
		else if ((cached->flags & flags) == flags)
			found = cached;
	}
	if (!found) {
		found = evict(flows);
		if (!found)
			return td_error_new(TD_INTERNAL, "a query holds too many segments");
		*found = (struct td_cached_flow){
			.flow = found->flow, .track = track, .flags = flags, .psb = psb
		};
		TD_TRY(decode(flows, track, psb, flags, needed, &found->flow));
	}
	found->last_use = ++flows->uses;
	found->users++;
	*ret = found;
	return NULL;
}

void td_flows_release(struct td_cached_flow *cached)
{
	if (cached)
		cached->users--;
}
