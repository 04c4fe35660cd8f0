// One thread's packets, from loose messages to the spool's frames. Not thread-safe.
#pragma once

#include "collector/spool/spool.h"
#include "collector/translator/repack.h"

struct td_packet_track {
	struct td_frame_spool *spool;
	struct td_reel reel;
	struct td_packet_writer dense; // the frame that is being filled
	size_t capacity;
	bool follows_loss, seeks_psb;
};

// It must stay in its place.
void td_packet_track_init(struct td_packet_track *track, struct td_frame_spool *spool);
void td_packet_track_deinit(struct td_packet_track *track);

// Takes a PACKETS message. What is not valid is noted as lost.
TD_MUST_USE struct td_error *td_packet_track_add(struct td_packet_track *track,
						 struct td_repack_memo *memo,
						 struct td_bytes loose);
// Packets are missing here. Those up to the next PSB are dropped too.
TD_MUST_USE struct td_error *td_packet_track_break(struct td_packet_track *track);

// Repacks an open PACKETS, which is at the start of `loose`, after a copy of the frame that is
// being filled. That replaces the clip's tail.
TD_MUST_USE struct td_error *td_packet_track_peek(const struct td_packet_track *track,
						  struct td_repack_memo *memo,
						  struct td_bytes loose, struct td_clip *clip);
// Ends the track with that tail.
TD_MUST_USE struct td_error *td_packet_track_finish(struct td_packet_track *track,
						    const struct td_clip *clip);
