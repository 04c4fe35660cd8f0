#include "base/packed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/cores.h"

// Higher levels pack packets no better, and code only a little.
#define LEVEL 1
#define MAX_PACKED_FRAME_BYTES ZSTD_COMPRESSBOUND(TD_FRAME_BYTES)
#define MAX_BATCH_BYTES ((size_t)1 << 20)
// So many frames are packed side by side, and then written.
#define ROUND_FRAMES 64
#define MAX_PACKING_THREADS 8U

struct skippable {
	uint32_t magic, size;
};

struct label {
	struct skippable frame;
	char format[8];
	char digest[64];
	uint64_t size;
};

struct head {
	struct label label;
	struct skippable table;
};

static uint64_t count_frames(uint64_t size)
{
	return size / TD_FRAME_BYTES + (size % TD_FRAME_BYTES != 0);
}

static struct head make_head(const struct td_digest *digest, uint64_t size)
{
	struct head head = {
		.label.frame = { ZSTD_MAGIC_SKIPPABLE_START,
				 sizeof(struct label) - sizeof(struct skippable) },
		.label.size = size,
		.table = { ZSTD_MAGIC_SKIPPABLE_START,
			   (uint32_t)(count_frames(size) * sizeof(uint32_t)) },
	};
	memcpy(head.label.format, "tdpack01", sizeof(head.label.format));
	memcpy(head.label.digest, digest->hex, sizeof(head.label.digest));
	return head;
}

static struct td_error *read_file(void *fd, uint64_t offset, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(*(int *)fd, (char *)data + done, size - done,
						       (off_t)(offset + done)));
		if (got < 0)
			return td_error_os("cannot read the file");
		if (got == 0)
			return td_error_new(TD_UNAVAILABLE, "the file shrank while it was read");
		done += (size_t)got;
	}
	return NULL;
}

static struct td_error *seek(int fd, uint64_t offset)
{
	return lseek(fd, (off_t)offset, SEEK_SET) < 0 ? td_error_os("cannot pack a file") : NULL;
}

struct packer {
	int plain_fd;
	uint64_t size;
	uint32_t *table;
	uint64_t first; // the first frame of this round
	char *packed;	// has room for the worst case of each frame of a round
	struct packing_thread {
		ZSTD_CCtx *zstd;
		char *plain;
	} threads[MAX_PACKING_THREADS];
};

static void packer_deinit(struct packer *packer)
{
	free(packer->packed);
	for (size_t i = 0; i < MAX_PACKING_THREADS; i++) {
		ZSTD_freeCCtx(packer->threads[i].zstd);
		free(packer->threads[i].plain);
	}
}

static struct td_error *pack_frame(void *context, unsigned thread, size_t turn)
{
	struct packer *packer = context;
	struct packing_thread *own = &packer->threads[thread];
	if (!own->zstd) {
		TD_TRY_ALLOC(own->zstd, ZSTD_createCCtx());
		ZSTD_CCtx_setParameter(own->zstd, ZSTD_c_compressionLevel, LEVEL);
		ZSTD_CCtx_setParameter(own->zstd, ZSTD_c_checksumFlag, 1);
		TD_TRY_ALLOC(own->plain, malloc(TD_FRAME_BYTES));
	}
	uint64_t frame = packer->first + turn, at = frame * TD_FRAME_BYTES;
	size_t length = TD_MIN(TD_FRAME_BYTES, packer->size - at);
	TD_TRY(read_file(&packer->plain_fd, at, own->plain, length));
	size_t made = ZSTD_compress2(own->zstd, packer->packed + turn * MAX_PACKED_FRAME_BYTES,
				     MAX_PACKED_FRAME_BYTES, own->plain, length);
	// With room for the worst case, nothing else can go wrong.
	if (ZSTD_isError(made))
		return td_error_no_memory();
	packer->table[frame] = (uint32_t)made;
	return NULL;
}

static struct td_error *write_frames(int plain_fd, uint64_t size, int packed_fd, uint32_t *table,
				     uint64_t *written)
{
	TD_CLEANUP(packer_deinit) struct packer packer = { plain_fd, size, table };
	uint64_t frames = count_frames(size);
	TD_TRY_ALLOC(packer.packed,
		     malloc(TD_MIN(frames + 1, ROUND_FRAMES) * MAX_PACKED_FRAME_BYTES));
	unsigned threads = TD_MIN(td_core_count(), MAX_PACKING_THREADS);
	for (; packer.first < frames; packer.first += ROUND_FRAMES) {
		size_t count = TD_MIN(frames - packer.first, ROUND_FRAMES), held = 0;
		TD_TRY(td_parallel_for(count, threads, pack_frame, &packer));
		for (size_t i = 0; i < count; held += table[packer.first + i++])
			memmove(packer.packed + held, packer.packed + i * MAX_PACKED_FRAME_BYTES,
				table[packer.first + i]);
		TD_TRY(td_write_all(packed_fd, packer.packed, held));
		// The disk can work meanwhile. A failure shows when the file is synced.
		sync_file_range(packed_fd, 0, 0, SYNC_FILE_RANGE_WRITE);
		*written += held;
	}
	return NULL;
}

struct td_error *td_pack_frames(int plain_fd, uint64_t size, const struct td_digest *digest,
				int packed_fd, uint64_t *ret_packed_size)
{
	struct head head = make_head(digest, size);
	uint64_t written = sizeof(head) + head.table.size;
	TD_AUTO_FREE struct {
		struct head head;
		uint32_t table[];
	} *start = NULL;
	TD_TRY_ALLOC(start, malloc(written));
	start->head = head;
	TD_TRY(seek(packed_fd, written));
	TD_TRY(write_frames(plain_fd, size, packed_fd, start->table, &written));
	TD_TRY(td_write_all(packed_fd, &head.label, sizeof(head.label)));
	TD_TRY(seek(packed_fd, 0));
	TD_TRY(td_write_all(packed_fd, start, sizeof(head) + head.table.size));
	*ret_packed_size = written + sizeof(head.label);
	return NULL;
}

struct td_error *td_stored_bytes_of_file(int *fd, struct td_stored_bytes *ret)
{
	struct stat st;
	if (fstat(*fd, &st) < 0)
		return td_error_os("cannot read the file");
	*ret = (struct td_stored_bytes){ read_file, fd, (uint64_t)st.st_size };
	return NULL;
}

static struct td_error *read_memory(void *bytes, uint64_t offset, void *data, size_t size)
{
	memcpy(data, ((struct td_bytes *)bytes)->data + offset, size);
	return NULL;
}

struct td_stored_bytes td_stored_bytes_of_memory(struct td_bytes *bytes)
{
	return (struct td_stored_bytes){ read_memory, bytes, bytes->size };
}

static struct td_error *read_stored(const struct td_unpacker *unpacker, uint64_t offset, void *data,
				    size_t size)
{
	struct td_error *err =
		size ? unpacker->stored.read(unpacker->stored.context, offset, data, size) : NULL;
	return unpacker->digest.hex[0] ? td_error_wrap(err, "the blob %s", unpacker->digest.hex) :
					 err;
}

static struct td_error *damaged(const struct td_unpacker *unpacker, const char *part)
{
	return td_error_new(TD_INTERNAL,
			    "the blob %s does not match its hash: it is damaged in its %s",
			    unpacker->digest.hex, part);
}

static struct td_error *read_table(struct td_unpacker *unpacker)
{
	uint64_t count = unpacker->frame_count, end = unpacker->stored.size - sizeof(struct label);
	uint64_t at = sizeof(struct head) + count * sizeof(uint32_t);
	if (at > end)
		return damaged(unpacker, "table of frames");
	TD_AUTO_FREE uint32_t *table = NULL;
	TD_TRY_ALLOC(table, calloc(count + 1, sizeof(*table)));
	TD_TRY(read_stored(unpacker, sizeof(struct head), table, count * sizeof(*table)));
	TD_TRY_ALLOC(unpacker->offsets, calloc(count + 1, sizeof(*unpacker->offsets)));
	for (uint64_t i = 0; i < count; at += table[i++]) {
		if (!table[i] || table[i] > MAX_PACKED_FRAME_BYTES)
			return damaged(unpacker, "table of frames");
		unpacker->offsets[i] = at;
	}
	unpacker->offsets[count] = at;
	return at == end ? NULL : damaged(unpacker, "table of frames");
}

static bool names(const struct label *label, const struct td_digest *digest)
{
	return digest->hex[0] && memcmp(label->digest, digest->hex, sizeof(label->digest)) == 0;
}

struct td_error *td_unpacker_init(struct td_unpacker *unpacker, struct td_stored_bytes stored,
				  const struct td_digest *digest)
{
	*unpacker = (struct td_unpacker){ stored, *digest, .size = stored.size,
					  .frame_count = count_frames(stored.size) };
	struct head head = { 0 };
	struct label last = { 0 };
	TD_TRY(read_stored(unpacker, 0, &head, TD_MIN(sizeof(head), stored.size)));
	if (stored.size >= sizeof(head) + sizeof(last))
		TD_TRY(read_stored(unpacker, stored.size - sizeof(last), &last, sizeof(last)));
	if (!names(&head.label, digest) && !names(&last, digest))
		return NULL;

	struct head expected = make_head(digest, last.size);
	if (memcmp(&head, &expected, sizeof(head)) != 0 ||
	    memcmp(&last, &expected.label, sizeof(last)) != 0)
		return damaged(unpacker, "first or last bytes");
	unpacker->is_packed = true;
	unpacker->size = last.size;
	unpacker->frame_count = count_frames(last.size);
	return read_table(unpacker);
}

struct td_error *td_unpacker_init_file(struct td_unpacker *unpacker, int *fd,
				       const struct td_digest *digest)
{
	struct td_stored_bytes stored = { 0 };
	TD_TRY(td_stored_bytes_of_file(fd, &stored));
	return td_unpacker_init(unpacker, stored, digest);
}

void td_unpacker_deinit(struct td_unpacker *unpacker)
{
	free(TD_TAKE(unpacker->offsets));
}

// Packed frames that were read together.
struct batch {
	uint8_t *data;
	uint64_t first, past;
};

static void batch_deinit(struct batch *batch)
{
	free(TD_TAKE(batch->data));
}

// From `first` on, as many of the frames before `limit` as fit.
static struct td_error *read_batch(const struct td_unpacker *unpacker, uint64_t first,
				   uint64_t limit, struct batch *batch)
{
	const uint64_t *offsets = unpacker->offsets;
	uint64_t past = first + 1;
	while (past < limit && offsets[past + 1] - offsets[first] <= MAX_BATCH_BYTES)
		past++;
	batch_deinit(batch);
	*batch = (struct batch){ .first = first, .past = past };
	TD_TRY_ALLOC(batch->data, malloc(offsets[past] - offsets[first]));
	return read_stored(unpacker, offsets[first], batch->data, offsets[past] - offsets[first]);
}

// Frames are asked for in order, and none from `limit` on.
static struct td_error *read_frame(const struct td_unpacker *unpacker, uint64_t frame,
				   uint64_t limit, struct batch *batch, void *data)
{
	size_t size = td_unpacker_frame_size(unpacker, frame);
	if (!unpacker->is_packed)
		return read_stored(unpacker, frame * TD_FRAME_BYTES, data, size);
	if (frame >= batch->past)
		TD_TRY(read_batch(unpacker, frame, limit, batch));
	const uint64_t *offsets = unpacker->offsets;
	size_t made =
		ZSTD_decompress(data, size, batch->data + (offsets[frame] - offsets[batch->first]),
				offsets[frame + 1] - offsets[frame]);
	if (made == size)
		return NULL;
	if (ZSTD_getErrorCode(made) == ZSTD_error_memory_allocation)
		return td_error_no_memory();
	return td_error_new(
		TD_INTERNAL,
		"the blob %s does not match its hash: it is damaged in its frame %" PRIu64,
		unpacker->digest.hex, frame);
}

struct td_error *td_unpacker_read(const struct td_unpacker *unpacker, uint64_t frame, void *data)
{
	TD_CLEANUP(batch_deinit) struct batch batch = { 0 };
	return read_frame(unpacker, frame, frame + 1, &batch, data);
}

struct td_error *td_unpacker_drain_range(const struct td_unpacker *unpacker, uint64_t offset,
					 uint64_t size, td_plain_sink *sink, void *context)
{
	TD_CLEANUP(batch_deinit) struct batch batch = { 0 };
	TD_AUTO_FREE uint8_t *data = NULL;
	TD_TRY_ALLOC(data, malloc(TD_FRAME_BYTES));
	for (uint64_t end = offset + size; offset < end;) {
		size_t skipped = offset % TD_FRAME_BYTES;
		size_t length = TD_MIN(TD_FRAME_BYTES - skipped, end - offset);
		TD_TRY(read_frame(unpacker, offset / TD_FRAME_BYTES, count_frames(end), &batch,
				  data));
		TD_TRY(sink(context, data + skipped, length));
		offset += length;
	}
	return NULL;
}
