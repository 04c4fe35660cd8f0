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

static struct td_error *decode(struct td_flows *flows, struct td_cached_flow *cached)
{
	struct td_source *source = flows->source;
	if (cached->track >= source->tracks.count)
		return td_error_new(TD_INTERNAL, "the index names a track that the trace lacks");
	struct td_track *track = &source->tracks.items[cached->track];
	TD_TRY(td_packets_load(&flows->packets, cached->track, cached->psb));
	struct td_segment segment = td_segment_at(track, cached->psb);
	return td_decode(flows->decoder, &segment, cached->flags, &cached->flow);
}

struct td_error *td_flows_get(struct td_flows *flows, uint32_t track, uint64_t psb, unsigned flags,
			      struct td_cached_flow **ret)
{
	struct td_cached_flow *found = NULL;
	for (size_t i = 0; i < TD_CACHED_FLOWS && !found; i++) {
		struct td_cached_flow *cached = &flows->cached[i];
		if (cached->last_use && cached->track == track && cached->psb == psb &&
		    (cached->flags & flags) == flags)
			found = cached;
	}
	if (!found) {
		found = evict(flows);
		if (!found)
			return td_error_new(TD_INTERNAL, "a query holds too many segments");
		*found = (struct td_cached_flow){
			.flow = found->flow, .track = track, .flags = flags, .psb = psb
		};
		TD_TRY(decode(flows, found));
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
