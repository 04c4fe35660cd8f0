// Keeps the dense packets of all threads, within limits. Thread-safe.
//
// It holds frames, which begin at a PSB. They are compressed, and lie in memory or, once that has
// had its share, in a scratch file. Past a limit, or without room, the oldest go; but never the
// last of a thread.
#pragma once

#include <stdbool.h>

#include "base/file.h"
#include "base/vec.h"
#include "base/writer.h"

#define TD_MAX_FRAME_BYTES (768U << 10)

struct td_frame_spool_limits {
	uint64_t total_bytes;  // of packets
	uint64_t ring_bytes;   // of one thread's packets; 0 for no limit
	uint64_t memory_bytes; // of frames as they are stored
};

struct td_frame_spool;
struct td_frame;

// One thread's frames. All zeroes is an empty one. Its members are the spool's, and it must stay in
// its place until that is freed. One thread at a time may add to it.
struct td_reel {
	struct td_frame *first, *last;
	struct td_frame *end; // the first of those that must stay
	uint64_t bytes, end_bytes;
	bool has_wrapped, has_file;
	int fd;
	uint64_t added_bytes, file_bytes;
};

// With a `plain_folder`, long threads go as they are into unnamed files there, ready to be saved.
TD_MUST_USE struct td_error *td_frame_spool_new(struct td_frame_spool_limits limits,
						const char *plain_folder,
						struct td_frame_spool **ret);
// Give up each reel first.
void td_frame_spool_free(struct td_frame_spool *spool);
void td_frame_spool_give_up(struct td_frame_spool *spool, struct td_reel *reel);

// From this size on, a frame should end at the next PSB.
size_t td_frame_spool_frame_bytes(const struct td_frame_spool *spool);
TD_MUST_USE struct td_error *td_frame_spool_add(struct td_frame_spool *spool, struct td_reel *reel,
						struct td_bytes packets, bool follows_loss);
// Drops the oldest frames until it holds no more than this, if it can.
void td_frame_spool_shrink(struct td_frame_spool *spool, uint64_t bytes);

// A thread's packets at one moment: frames, and then a tail that is in none yet.
struct td_clip {
	struct td_frame_spool *spool;
	TD_VEC(struct td_frame *) frames;
	TD_VEC(uint8_t) tail;
	bool tail_follows_loss;

	uint64_t size;
	bool has_wrapped;
	TD_VEC(uint64_t) loss_offsets;
	int plain_fd; // of the reel's file, if that holds just these packets; or -1
};

// The clip is all zeroes but for the tail. Call td_clip_deinit() even after a failure.
TD_MUST_USE struct td_error *td_frame_spool_clip(struct td_frame_spool *spool,
						 const struct td_reel *reel, struct td_clip *clip);
void td_clip_deinit(struct td_clip *clip);
// Writes up to `size` bytes.
TD_MUST_USE struct td_error *td_clip_read(const struct td_clip *clip, uint64_t offset,
					  uint64_t size, struct td_writer *out);
