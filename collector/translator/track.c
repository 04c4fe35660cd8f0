#include "collector/translator/track.h"

#include "collector/translator/protocol.h"
#include "trace/bundle/psb.h"

// A message may end a little after its chunk is full.
#define MAX_PACKETS_BYTES (TD_MAX_CHUNK_BYTES + (size_t)4096)
// A frame of this size is ended with or without a PSB.
#define LONG_FRAME_BYTES (TD_MAX_FRAME_BYTES - 2 * (MAX_PACKETS_BYTES + TD_REPACK_SLACK_BYTES))

void td_packet_track_init(struct td_packet_track *track, struct td_frame_spool *spool)
{
	*track = (struct td_packet_track){ .spool = spool, .dense = TD_REPACK_WRITER };
}

void td_packet_track_deinit(struct td_packet_track *track)
{
	td_frame_spool_give_up(track->spool, &track->reel);
	free(track->dense.data);
}

static struct td_error *end_frame(struct td_packet_track *track)
{
	if (track->dense.data)
		td_flush_branches(&track->dense);
	struct td_bytes packets = { track->dense.data, track->dense.head };
	if (!packets.size)
		return NULL;
	struct td_error *err =
		td_frame_spool_add(track->spool, &track->reel, packets, track->follows_loss);
	track->dense.head = 0;
	track->follows_loss = track->seeks_psb = err;
	return err;
}

struct td_error *td_packet_track_break(struct td_packet_track *track)
{
	struct td_error *err = end_frame(track);
	track->follows_loss = track->seeks_psb = true;
	return err;
}

static const uint8_t *find_psb(const uint8_t *in, const uint8_t *end)
{
	return in + td_psb_find((struct td_bytes){ in, (size_t)(end - in) }, 0);
}

static struct td_error *make_room(struct td_packet_track *track, size_t size)
{
	if (track->dense.head >= LONG_FRAME_BYTES)
		TD_TRY(end_frame(track));
	size_t wanted = track->dense.head + size + TD_REPACK_SLACK_BYTES;
	return wanted > track->capacity ?
		       td_vec_grow(&track->dense.data, &track->capacity, 1, wanted) :
		       NULL;
}

struct td_error *td_packet_track_add(struct td_packet_track *track, struct td_repack_memo *memo,
				     struct td_bytes loose)
{
	struct td_error *err = loose.size > MAX_PACKETS_BYTES ? NULL : make_room(track, loose.size);
	if (err || loose.size > MAX_PACKETS_BYTES) {
		td_error_free(td_packet_track_break(track));
		return err;
	}
	for (const uint8_t *in = loose.data, *end = in + loose.size; in < end;) {
		if (track->seeks_psb)
			in = find_psb(in, end);
		track->seeks_psb &= in == end;
		if (track->dense.head >= td_frame_spool_frame_bytes(track->spool) &&
		    end - in >= TD_PSB_BYTES && find_psb(in, in + TD_PSB_BYTES) == in)
			TD_TRY(end_frame(track));
		enum td_repack_stop stop = td_repack(memo, &track->dense, &in, end);
		if (stop == TD_REPACK_AT_DAMAGE || stop == TD_REPACK_AT_UNWRITTEN) {
			TD_TRY(td_packet_track_break(track));
			in++;
		}
	}
	return NULL;
}

struct td_error *td_packet_track_peek(const struct td_packet_track *track,
				      struct td_repack_memo *memo, struct td_bytes loose,
				      struct td_clip *clip)
{
	struct td_packet_writer dense = track->dense;
	// Without its end, what follows a loss cannot be searched for a PSB.
	size_t size = track->seeks_psb ? 0 : TD_MIN(loose.size, MAX_PACKETS_BYTES);
	clip->tail.count = 0;
	TD_TRY(td_vec_reserve(&clip->tail, dense.head + size + TD_REPACK_SLACK_BYTES));
	dense.data = clip->tail.items;
	if (dense.head)
		memcpy(dense.data, track->dense.data, dense.head);
	for (const uint8_t *in = loose.data; size;)
		if (td_repack(memo, &dense, &in, loose.data + size) != TD_REPACK_AT_PSB)
			break;
	td_flush_branches(&dense);
	clip->tail.count = dense.head;
	clip->tail_follows_loss = track->follows_loss;
	return NULL;
}

struct td_error *td_packet_track_finish(struct td_packet_track *track, const struct td_clip *clip)
{
	free(track->dense.data);
	track->dense = TD_REPACK_WRITER;
	track->capacity = 0;
	struct td_bytes packets = { clip->tail.items, clip->tail.count };
	return packets.size ? td_frame_spool_add(track->spool, &track->reel, packets,
						 track->follows_loss) :
			      NULL;
}
