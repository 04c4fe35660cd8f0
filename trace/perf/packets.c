#include "trace/perf/packets.h"

#define MAX_PADDING 7
#define STEP_BYTES (256 << 10) // still in the CPU's cache when it is written after being hashed
#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define COMPARE_BYTES 256
// How often a snapshot is read in search of its overlap. Only packets without timestamps, from a
// loop, can need more than once.
#define MAX_OVERLAP_PASSES 16

struct joiner {
	struct td_spool *spool;
	struct td_stream *stream;
	struct td_bytes mapping;
	size_t released;
};

static struct td_error *copy(struct joiner *joiner, struct td_bytes chunk, size_t from, size_t to)
{
	for (; from < to; from += STEP_BYTES) {
		struct td_bytes step = { chunk.data + from, TD_MIN(to - from, STEP_BYTES) };
		TD_TRY(td_spool_write(joiner->spool, step));
		td_perf_release_behind(joiner->mapping, step.data, &joiner->released);
	}
	return NULL;
}

// `bytes` is 0 if unknown.
static struct td_error *lose(struct joiner *joiner, uint64_t bytes)
{
	struct td_stream *stream = joiner->stream;
	if (!stream->losses.count || td_vec_last(&stream->losses)->offset != joiner->spool->size)
		TD_TRY(td_vec_push(&stream->losses, (struct td_loss){ joiner->spool->size }));
	td_vec_last(&stream->losses)->bytes += bytes;
	return NULL;
}

// The position of the next chunk tells how much of this one is padding.
static size_t size_before(const struct td_perf_chunk *chunk, uint64_t next_position)
{
	uint64_t size = next_position - chunk->position;
	bool is_padded =
		size && size < chunk->bytes.size && chunk->bytes.size - size <= MAX_PADDING;
	return is_padded ? size : chunk->bytes.size;
}

static struct td_error *join_chunks(struct joiner *joiner, const struct td_perf_lane *lane)
{
	size_t cut = 0;
	td_vec_each (chunk, &lane->chunks) {
		uint64_t next = chunk == td_vec_last(&lane->chunks) ? lane->end : chunk[1].position;
		size_t size = size_before(chunk, next), done = 0;
		uint64_t end = chunk->position + size;
		for (; cut < lane->truncations.count && lane->truncations.items[cut] <= end;
		     cut++) {
			size_t at = size - TD_MIN(end - lane->truncations.items[cut], size - done);
			TD_TRY(copy(joiner, chunk->bytes, done, at));
			TD_TRY(lose(joiner, 0));
			done = at;
		}
		TD_TRY(copy(joiner, chunk->bytes, done, size));
		if (next > end)
			TD_TRY(lose(joiner, next - end));
	}
	return NULL;
}

static size_t find_psb(struct td_bytes bytes, size_t from)
{
	const uint8_t *found = memmem(bytes.data + from, bytes.size - from, PSB, sizeof(PSB) - 1);
	return found ? (size_t)(found - bytes.data) : bytes.size;
}

static bool are_equal(const uint8_t *a, const uint8_t *b, size_t size, size_t *effort)
{
	for (size_t at = 0; at < size; at += COMPARE_BYTES) {
		*effort += COMPARE_BYTES;
		if (memcmp(a + at, b + at, TD_MIN(size - at, COMPARE_BYTES)) != 0)
			return false;
	}
	return true;
}

// Where `newer` goes on from the end of `older`, or 0 if they share nothing from a PSB on.
static size_t find_continuation(struct td_bytes older, struct td_bytes newer)
{
	size_t start = find_psb(newer, 0), effort = 0;
	size_t longest = TD_MIN(older.size, newer.size - start);
	for (size_t at = find_psb(older, older.size - longest);
	     at < older.size && effort / MAX_OVERLAP_PASSES <= older.size;
	     at = find_psb(older, at + 1)) {
		if (are_equal(older.data + at, newer.data + start, older.size - at, &effort))
			return start + older.size - at;
	}
	return 0;
}

// Leaves off the zeroes that may be padding, but none of the first `kept` bytes.
static struct td_bytes unpadded(struct td_bytes bytes, size_t kept)
{
	for (int i = 0; i < MAX_PADDING && bytes.size > kept && !bytes.data[bytes.size - 1]; i++)
		bytes.size--;
	return bytes;
}

// A snapshot is the whole ring, so it repeats what was not overwritten since the one before. Its
// position is only that within the ring.
static struct td_error *join_snapshots(struct joiner *joiner, const struct td_perf_lane *lane)
{
	size_t from = 0;
	td_vec_each (chunk, &lane->chunks) {
		if (chunk == td_vec_last(&lane->chunks))
			return copy(joiner, chunk->bytes, from, chunk->bytes.size);
		struct td_bytes older = unpadded(chunk->bytes, from);
		size_t next = find_continuation(older, chunk[1].bytes);
		TD_TRY(copy(joiner, chunk->bytes, from, next ? older.size : chunk->bytes.size));
		if (!next)
			TD_TRY(lose(joiner, 0));
		from = next;
	}
	return NULL;
}

struct td_error *td_perf_packets_store(const struct td_perf_file *file,
				       const struct td_perf_lane *lane, bool is_snapshot,
				       struct td_spool *spool, struct td_stream *stream)
{
	struct joiner joiner = { spool, stream, file->bytes };
	// A ring's first byte has position 0. In a snapshot, so has the oldest until it wraps.
	stream->has_wrapped = lane->chunks.count && lane->chunks.items[0].position;
	TD_TRY(td_spool_begin(spool, 0));
	TD_TRY(is_snapshot ? join_snapshots(&joiner, lane) : join_chunks(&joiner, lane));
	struct td_spooled stored;
	TD_TRY(td_spool_end(spool, &stored));
	TD_TRY_ALLOC(stream->file, strdup(stored.digest.hex));
	return NULL;
}
