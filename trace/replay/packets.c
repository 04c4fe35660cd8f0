#include "trace/replay/packets.h"

#include <string.h>
#include <sys/mman.h>

#include "trace/bundle/psb.h"

// Past this, all frames are given back before another segment is loaded.
#define MAX_UNPACKED_FRAMES 32
// What a parser may read beyond where it stops.
#define LOOKAHEAD_BYTES 256
// After so many requests for parts of a far file, it is cheaper to fetch all of it.
#define MAX_FAR_READS 16

struct td_packed_track {
	const struct td_files *files;
	const char *key;
	struct td_bytes stored; // nothing while it is far
	unsigned far_reads;
	struct td_unpacker unpacker;
	bool *is_unpacked; // for each frame
	bool has_frames;
};

static void free_track(struct td_packed_track *packed)
{
	if (!packed)
		return;
	td_unpacker_deinit(&packed->unpacker);
	td_file_unmap(&packed->stored);
	free(packed->is_unpacked);
	free(packed);
}

TD_DEFINE_CLEANUP(struct td_packed_track, free_track)

// A track's own bytes are the source's to unmap.
void td_packets_deinit(struct td_packets *packets)
{
	for (size_t i = 0; packets->tracks && i < packets->source->tracks.count; i++)
		free_track(packets->tracks[i]);
	free(TD_TAKE(packets->tracks));
}

// Makes or empties the addresses for a track, with the padding that a mapped file has.
static struct td_error *reserve(struct td_bytes *bytes, size_t size)
{
	void *data = mmap((void *)bytes->data, size + TD_MAPPING_PADDING, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (bytes->data ? MAP_FIXED : 0), -1, 0);
	if (data == MAP_FAILED)
		return td_error_no_memory();
	*bytes = (struct td_bytes){ data, size };
	return NULL;
}

static struct td_error *fetch(struct td_packed_track *packed)
{
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(packed->files->open_stored(packed->files->context, packed->key, &fd, NULL));
	return td_file_map(fd, &packed->stored);
}

static struct td_error *read_stored(void *context, uint64_t offset, void *data, size_t size)
{
	struct td_packed_track *packed = context;
	if (!packed->stored.data && packed->far_reads++ < MAX_FAR_READS)
		return packed->files->read_far(packed->files->context, packed->key, offset, data,
					       size);
	if (!packed->stored.data)
		TD_TRY(fetch(packed));
	if (packed->stored.size != packed->unpacker.stored.size)
		return td_error_new(TD_UNAVAILABLE, "it was replaced while it was read; try again");
	memcpy(data, packed->stored.data + offset, size);
	return NULL;
}

static struct td_error *open_stored(struct td_packed_track *packed)
{
	TD_AUTO_CLOSE int fd = -1;
	struct td_digest digest;
	struct td_stored_bytes stored = { read_stored, packed };
	TD_TRY(td_files_open_stored(packed->files, packed->key, &fd, &stored.size, &digest));
	if (fd < 0) {
		TD_TRY(td_unpacker_init(&packed->unpacker, stored, &digest));
		if (packed->unpacker.is_packed)
			return NULL;
		TD_TRY(fetch(packed));
	} else {
		TD_TRY(td_file_map(fd, &packed->stored));
	}
	return td_unpacker_init(&packed->unpacker, td_stored_bytes_of_memory(&packed->stored),
				&digest);
}

// Leaves *ret alone if the file is plain.
static struct td_error *open_track(const struct td_files *files, struct td_track *track,
				   struct td_packed_track **ret)
{
	TD_CLEANUP(free_trackp) struct td_packed_track *packed = NULL;
	TD_TRY_ALLOC(packed, malloc(sizeof(*packed)));
	*packed = (struct td_packed_track){ files, track->stream->file };
	TD_TRY(open_stored(packed));
	if (!packed->unpacker.is_packed) {
		track->bytes = packed->stored;
		packed->stored = (struct td_bytes){ 0 };
		return NULL;
	}
	TD_TRY_ALLOC(packed->is_unpacked, calloc(packed->unpacker.frame_count + 1, sizeof(bool)));
	TD_TRY(reserve(&track->bytes, packed->unpacker.size));
	*ret = TD_TAKE(packed);
	return NULL;
}

static struct td_error *give_back_frames(struct td_packets *packets)
{
	for (size_t i = 0; i < packets->source->tracks.count; i++) {
		struct td_packed_track *packed = packets->tracks[i];
		if (!packed || !packed->has_frames)
			continue;
		memset(packed->is_unpacked, 0, packed->unpacker.frame_count * sizeof(bool));
		packed->has_frames = false;
		TD_TRY(reserve(&packets->source->tracks.items[i].bytes, packed->unpacker.size));
	}
	packets->unpacked_frames = 0;
	return NULL;
}

static struct td_error *unpack(struct td_packets *packets, uint32_t track, uint64_t frame)
{
	struct td_packed_track *packed = packets->tracks[track];
	if (packed->is_unpacked[frame])
		return NULL;
	void *data =
		(uint8_t *)packets->source->tracks.items[track].bytes.data + frame * TD_FRAME_BYTES;
	size_t size = td_unpacker_frame_size(&packed->unpacker, frame);
	if (frame + 1 == packed->unpacker.frame_count)
		size += TD_MAPPING_PADDING;
	packed->has_frames = true;
	packets->unpacked_frames++;
	// One call for all its pages costs less than a fault for each.
	if (mmap(data, size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == MAP_FAILED)
		return td_error_no_memory();
	TD_TRY(td_unpacker_read(&packed->unpacker, frame, data));
	packed->is_unpacked[frame] = true;
	return NULL;
}

// A segment ends at the next PSB, whose header is read too. That ends before the PSB after it.
static struct td_error *unpack_segment(struct td_packets *packets, uint32_t track, uint64_t psb)
{
	struct td_bytes all = packets->source->tracks.items[track].bytes;
	uint64_t from = psb + TD_PSB_BYTES;
	unsigned wanted = 2;
	for (uint64_t frame = psb / TD_FRAME_BYTES; wanted && frame * TD_FRAME_BYTES < all.size;
	     frame++) {
		TD_TRY(unpack(packets, track, frame));
		struct td_bytes known = { all.data,
					  TD_MIN(all.size, (frame + 1) * TD_FRAME_BYTES) };
		while (wanted && from + LOOKAHEAD_BYTES < known.size) {
			uint64_t found = td_psb_find(known, from);
			if (found + LOOKAHEAD_BYTES < known.size) {
				from = found + TD_PSB_BYTES;
				wanted--;
			} else {
				from = known.size - LOOKAHEAD_BYTES;
			}
		}
	}
	return NULL;
}

struct td_error *td_packets_load(struct td_packets *packets, uint32_t track, uint64_t psb)
{
	struct td_source *source = packets->source;
	if (!packets->tracks)
		TD_TRY_ALLOC(packets->tracks,
			     calloc(source->tracks.count, sizeof(struct td_packed_track *)));
	struct td_track *loaded = &source->tracks.items[track];
	if (!loaded->bytes.data)
		TD_TRY(open_track(&source->files, loaded, &packets->tracks[track]));
	TD_TRY(td_source_load_track(source, loaded));
	if (psb >= loaded->bytes.size)
		return td_error_new(TD_INTERNAL, "a PT file is shorter than when it was indexed");
	if (!packets->tracks[track])
		return NULL;
	if (packets->unpacked_frames > MAX_UNPACKED_FRAMES)
		TD_TRY(give_back_frames(packets));
	return unpack_segment(packets, track, psb);
}

struct td_error *td_packets_drain(struct td_packets *packets, uint32_t track, uint64_t offset,
				  uint64_t size, td_plain_sink *sink, void *context)
{
	const struct td_packed_track *packed = packets->tracks[track];
	if (packed)
		return td_unpacker_drain_range(&packed->unpacker, offset, size, sink, context);
	return sink(context, packets->source->tracks.items[track].bytes.data + offset, size);
}
