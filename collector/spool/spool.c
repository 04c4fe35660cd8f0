#include "collector/spool/spool.h"

#include <fcntl.h>
#include <sys/queue.h>
#include <unistd.h>
#include <zstd.h>

#include "base/lock.h"
#include "collector/spool/scratch.h"

#define FRAME_BYTES (UINT64_C(256) << 10)
#define MIN_FRAMES_IN_LIMIT 8
#define COMPRESSION_LEVEL (-1)
// Under a lower limit, most frames are dropped unread.
#define MIN_LIMIT_TO_COMPRESS (UINT64_C(2) << 20)
#define MIN_LIMIT_FOR_PLAIN_FILES (UINT64_C(256) << 20)
#define MAX_PLAIN_FILES 64

_Static_assert(ZSTD_COMPRESSBOUND(TD_MAX_FRAME_BYTES) <= TD_MAX_PIECE_BYTES, "a frame must fit");

enum place { IN_MEMORY, IN_SCRATCH, IN_PLAIN_FILE };

struct td_frame {
	struct td_reel *reel;
	struct td_frame *next;
	TAILQ_ENTRY(td_frame) by_age;
	unsigned references;
	uint32_t size, stored_size; // they are equal unless it is compressed
	bool follows_loss;
	enum place place;
	void *data;
	uint64_t offset;
};

struct compressor {
	SLIST_ENTRY(compressor) link;
	ZSTD_CCtx *context;
	uint8_t out[TD_MAX_PIECE_BYTES];
};

struct td_frame_spool {
	struct td_frame_spool_limits limits;
	uint64_t thread_limit_bytes;
	char *plain_folder;

	pthread_mutex_t
		lock; // for what follows, the frames' links and counts, and the reels' lists
	TAILQ_HEAD(, td_frame) droppable; // oldest first
	uint64_t bytes, memory_bytes;
	unsigned plain_files;
	struct td_scratch_file scratch;
	SLIST_HEAD(, compressor) idle;
};

struct td_error *td_frame_spool_new(struct td_frame_spool_limits limits, const char *plain_folder,
				    struct td_frame_spool **ret)
{
	TD_AUTO_FREE struct td_frame_spool *spool = NULL;
	TD_TRY_ALLOC(spool, calloc(1, sizeof(*spool)));
	spool->limits = limits;
	spool->thread_limit_bytes = limits.ring_bytes ?: limits.total_bytes;
	if (plain_folder && spool->thread_limit_bytes >= MIN_LIMIT_FOR_PLAIN_FILES)
		TD_TRY_ALLOC(spool->plain_folder, strdup(plain_folder));
	pthread_mutex_init(&spool->lock, NULL);
	TAILQ_INIT(&spool->droppable);
	*ret = TD_TAKE(spool);
	return NULL;
}

void td_frame_spool_free(struct td_frame_spool *spool)
{
	for (struct compressor *compressor; (compressor = SLIST_FIRST(&spool->idle));) {
		SLIST_REMOVE_HEAD(&spool->idle, link);
		ZSTD_freeCCtx(compressor->context);
		free(compressor);
	}
	td_scratch_file_deinit(&spool->scratch);
	pthread_mutex_destroy(&spool->lock);
	free(spool->plain_folder);
	free(spool);
}

size_t td_frame_spool_frame_bytes(const struct td_frame_spool *spool)
{
	return TD_MIN(spool->thread_limit_bytes / MIN_FRAMES_IN_LIMIT, FRAME_BYTES);
}

// Only whole blocks can be freed, so one may stay between two frames.
static void punch(const struct td_frame *frame)
{
	fallocate(frame->reel->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)frame->offset,
		  frame->size);
}

static void release(struct td_frame_spool *spool, struct td_frame *frame)
{
	if (--frame->references)
		return;
	if (frame->place == IN_MEMORY)
		spool->memory_bytes -= frame->stored_size;
	else if (frame->place == IN_SCRATCH)
		td_scratch_file_drop(&spool->scratch, frame->offset);
	else if (frame->reel->has_file)
		punch(frame);
	free(frame->data);
	free(frame);
}

static void drop_first(struct td_frame_spool *spool, struct td_reel *reel)
{
	struct td_frame *frame = reel->first;
	reel->first = frame->next;
	if (frame == reel->end) {
		reel->end = frame->next;
		reel->end_bytes -= frame->size;
	} else {
		TAILQ_REMOVE(&spool->droppable, frame, by_age);
	}
	reel->bytes -= frame->size;
	reel->has_wrapped = true;
	spool->bytes -= frame->size;
	release(spool, frame);
}

static bool drop_oldest(struct td_frame_spool *spool)
{
	struct td_frame *oldest = TAILQ_FIRST(&spool->droppable);
	if (oldest)
		drop_first(spool, oldest->reel);
	return oldest;
}

void td_frame_spool_shrink(struct td_frame_spool *spool, uint64_t bytes)
{
	TD_LOCK(&spool->lock);
	while (spool->bytes > bytes && drop_oldest(spool))
		continue;
}

void td_frame_spool_give_up(struct td_frame_spool *spool, struct td_reel *reel)
{
	TD_LOCK(&spool->lock);
	// The file may have been given a name, so it must stay as it is.
	if (reel->has_file)
		close(reel->fd);
	reel->has_file = false;
	while (reel->first)
		drop_first(spool, reel);
}

// A reel's file takes all its frames from the first, until one is dropped or finds no room.
static bool may_use_plain_file(struct td_frame_spool *spool, struct td_reel *reel, size_t size)
{
	TD_LOCK(&spool->lock);
	if (!reel->has_file && !reel->added_bytes && size >= FRAME_BYTES &&
	    spool->plain_files < MAX_PLAIN_FILES) {
		reel->fd = open(spool->plain_folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
		reel->has_file = reel->fd >= 0;
		spool->plain_files++;
	}
	// What is spared lets a snapshot copy it all, should it come to that.
	return reel->has_file && !reel->has_wrapped && reel->file_bytes == reel->added_bytes &&
	       td_file_may_grow(reel->fd, reel->file_bytes + size, 2 * spool->bytes);
}

static bool store_plain(struct td_frame_spool *spool, struct td_frame *frame,
			const uint8_t *packets)
{
	struct td_reel *reel = frame->reel;
	if (!spool->plain_folder || !may_use_plain_file(spool, reel, frame->size) ||
	    pwrite(reel->fd, packets, frame->size, (off_t)reel->file_bytes) != frame->size)
		return false;
	frame->place = IN_PLAIN_FILE;
	frame->offset = reel->file_bytes;
	reel->file_bytes += frame->size;
	return true;
}

// NULL without memory.
static struct compressor *take_compressor(struct td_frame_spool *spool)
{
	TD_LOCK(&spool->lock);
	struct compressor *compressor = SLIST_FIRST(&spool->idle);
	if (compressor) {
		SLIST_REMOVE_HEAD(&spool->idle, link);
		return compressor;
	}
	compressor = malloc(sizeof(*compressor));
	if (compressor && (compressor->context = ZSTD_createCCtx()))
		return compressor;
	free(compressor);
	return NULL;
}

static struct td_error *find_place(struct td_frame_spool *spool, struct td_frame *frame,
				   const void *data)
{
	while (spool->memory_bytes + frame->stored_size > spool->limits.memory_bytes) {
		if (td_scratch_file_put(&spool->scratch, data, frame->stored_size,
					&frame->offset)) {
			frame->place = IN_SCRATCH;
			return NULL;
		}
		if (!drop_oldest(spool))
			break;
	}
	TD_TRY_ALLOC(frame->data, malloc(frame->stored_size));
	memcpy(frame->data, data, frame->stored_size);
	spool->memory_bytes += frame->stored_size;
	return NULL;
}

static struct td_error *store(struct td_frame_spool *spool, struct td_frame *frame,
			      const uint8_t *packets)
{
	struct compressor *compressor =
		spool->thread_limit_bytes >= MIN_LIMIT_TO_COMPRESS ? take_compressor(spool) : NULL;
	if (compressor) {
		size_t size = ZSTD_compressCCtx(compressor->context, compressor->out,
						sizeof(compressor->out), packets, frame->size,
						COMPRESSION_LEVEL);
		if (!ZSTD_isError(size) && size < frame->size) {
			frame->stored_size = (uint32_t)size;
			packets = compressor->out;
		}
	}
	TD_LOCK(&spool->lock);
	if (compressor)
		SLIST_INSERT_HEAD(&spool->idle, compressor, link);
	return find_place(spool, frame, packets);
}

static void append(struct td_frame_spool *spool, struct td_reel *reel, struct td_frame *frame)
{
	TD_LOCK(&spool->lock);
	if (reel->first)
		reel->last->next = frame;
	else
		reel->first = reel->end = frame;
	reel->last = frame;
	reel->bytes += frame->size;
	reel->end_bytes += frame->size;
	reel->added_bytes += frame->size;
	spool->bytes += frame->size;
	while (reel->end != frame &&
	       reel->end_bytes - reel->end->size >= td_frame_spool_frame_bytes(spool)) {
		TAILQ_INSERT_TAIL(&spool->droppable, reel->end, by_age);
		reel->end_bytes -= reel->end->size;
		reel->end = reel->end->next;
	}
	while (reel->bytes > spool->thread_limit_bytes && reel->first != frame)
		drop_first(spool, reel);
}

struct td_error *td_frame_spool_add(struct td_frame_spool *spool, struct td_reel *reel,
				    struct td_bytes packets, bool follows_loss)
{
	TD_AUTO_FREE struct td_frame *frame = NULL;
	TD_TRY_ALLOC(frame, malloc(sizeof(*frame)));
	*frame = (struct td_frame){ .reel = reel,
				    .references = 1,
				    .size = (uint32_t)packets.size,
				    .stored_size = (uint32_t)packets.size,
				    .follows_loss = follows_loss };
	if (!store_plain(spool, frame, packets.data))
		TD_TRY(store(spool, frame, packets.data));
	append(spool, reel, TD_TAKE(frame));
	td_frame_spool_shrink(spool, spool->limits.total_bytes);
	return NULL;
}

static struct td_error *extend(struct td_clip *clip, size_t size, bool follows_loss)
{
	if (follows_loss && size)
		TD_TRY(td_vec_push(&clip->loss_offsets, clip->size));
	clip->size += size;
	return NULL;
}

struct td_error *td_frame_spool_clip(struct td_frame_spool *spool, const struct td_reel *reel,
				     struct td_clip *clip)
{
	TD_LOCK(&spool->lock);
	clip->spool = spool;
	struct td_frame *frame = reel->first;
	for (uint64_t bytes = reel->bytes + clip->tail.count;
	     frame && frame != reel->last && bytes > spool->thread_limit_bytes; frame = frame->next)
		bytes -= frame->size;
	clip->has_wrapped = reel->has_wrapped || frame != reel->first;
	for (; frame; frame = frame->next) {
		TD_TRY(td_vec_push(&clip->frames, frame));
		frame->references++;
		TD_TRY(extend(clip, frame->size, frame->follows_loss));
	}
	TD_TRY(extend(clip, clip->tail.count, clip->tail_follows_loss));
	bool is_all_plain = reel->has_file && !clip->has_wrapped && clip->size == reel->file_bytes;
	clip->plain_fd = is_all_plain ? reel->fd : -1;
	return NULL;
}

void td_clip_deinit(struct td_clip *clip)
{
	if (clip->frames.count) {
		TD_LOCK(&clip->spool->lock);
		td_vec_each (frame, &clip->frames)
			release(clip->spool, *frame);
	}
	td_vec_free(&clip->frames);
	td_vec_free(&clip->tail);
	td_vec_free(&clip->loss_offsets);
}

struct unpacker {
	ZSTD_DCtx *context;
	TD_VEC(uint8_t) stored, packets;
};

static void unpacker_deinit(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->context);
	td_vec_free(&unpacker->stored);
	td_vec_free(&unpacker->packets);
}

static struct td_error *unpack(struct unpacker *unpacker, const struct td_frame_spool *spool,
			       const struct td_frame *frame, const uint8_t **ret)
{
	*ret = frame->data;
	if (frame->place != IN_MEMORY) {
		TD_TRY(td_vec_reserve(&unpacker->stored, frame->stored_size));
		if (pread(frame->place == IN_SCRATCH ? spool->scratch.fd : frame->reel->fd,
			  unpacker->stored.items, frame->stored_size,
			  (off_t)frame->offset) != frame->stored_size)
			return td_error_os("cannot read the scratch file");
		*ret = unpacker->stored.items;
	}
	if (frame->stored_size == frame->size)
		return NULL;
	TD_TRY(td_vec_reserve(&unpacker->packets, frame->size));
	if (!unpacker->context)
		TD_TRY_ALLOC(unpacker->context, ZSTD_createDCtx());
	if (ZSTD_decompressDCtx(unpacker->context, unpacker->packets.items, frame->size, *ret,
				frame->stored_size) != frame->size)
		return td_error_new(TD_INTERNAL, "the scratch file is damaged");
	*ret = unpacker->packets.items;
	return NULL;
}

struct td_error *td_clip_read(const struct td_clip *clip, uint64_t offset, uint64_t size,
			      struct td_writer *out)
{
	TD_CLEANUP(unpacker_deinit) struct unpacker unpacker = { 0 };
	for (size_t i = 0; i <= clip->frames.count && size && !out->error; i++) {
		const struct td_frame *frame =
			i < clip->frames.count ? clip->frames.items[i] : NULL;
		uint64_t held = frame ? frame->size : clip->tail.count;
		if (offset >= held) {
			offset -= held;
			continue;
		}
		const uint8_t *packets = clip->tail.items;
		if (frame)
			TD_TRY(unpack(&unpacker, clip->spool, frame, &packets));
		uint64_t part = TD_MIN(held - offset, size);
		td_write(out, packets + offset, part);
		size -= part;
		offset = 0;
	}
	return NULL;
}
