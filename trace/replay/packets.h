// The packets of a stored trace, unpacked as a question comes to them. Not thread-safe.
//
// A packed track gets addresses for all its bytes, but only the frames in use have memory behind
// them. To read any other is a crash, and so never a wrong answer.
#pragma once

#include "base/packed.h"
#include "trace/pt/source.h"

// Set `source`, and leave the rest zero. It must be deinitialised before the source.
struct td_packets {
	struct td_source *source;
	struct td_packed_track **tracks; // by number; NULL until it is opened
	size_t unpacked_frames;
};

void td_packets_deinit(struct td_packets *packets);

// Loads the track, so far that the segment at `psb` can be found and decoded until the next call.
TD_MUST_USE struct td_error *td_packets_load(struct td_packets *packets, uint32_t track,
					     uint64_t psb);

// Hands a range of a track that was loaded to `sink`, and keeps none of it.
TD_MUST_USE struct td_error *td_packets_drain(struct td_packets *packets, uint32_t track,
					      uint64_t offset, uint64_t size, td_plain_sink *sink,
					      void *context);
