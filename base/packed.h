// The packed form of a file: zstd frames that each unpack alone. `zstd -d` reads it too.
//
//   a label    a skippable frame: "tdpack01", the plain content's digest in hex, and its size
//   the table  a skippable frame: the size of each frame that follows, in 32 bits
//   frames     each of TD_FRAME_BYTES plain bytes but for the last, and with a checksum
//   the label  again
//
// Numbers are little-endian. A file is packed if a label has the digest that it is stored under.
// No plain file can hold its own SHA-256, so none is taken for a packed one, whatever it looks
// like. One label is enough, so that damage to the other is seen as damage.
#pragma once

#include "base/file.h"
#include "base/hash.h"

#define TD_FRAME_BYTES ((size_t)128 << 10)

// Packs the `size` bytes of one file, which have that digest, into an empty one.
TD_MUST_USE struct td_error *td_pack_frames(int plain_fd, uint64_t size,
					    const struct td_digest *digest, int packed_fd,
					    uint64_t *ret_packed_size);

// A file in either form.
struct td_stored_bytes {
	// Reads all of a range that is inside the file.
	struct td_error *(*read)(void *context, uint64_t offset, void *data, size_t size);
	void *context;
	uint64_t size;
};

// These borrow what their first argument points to.
TD_MUST_USE struct td_error *td_stored_bytes_of_file(int *fd, struct td_stored_bytes *ret);
struct td_stored_bytes td_stored_bytes_of_memory(struct td_bytes *bytes);

// Reads the plain content of a file in either form, by frames. Start it as all zeroes.
struct td_unpacker {
	struct td_stored_bytes stored;
	struct td_digest digest;
	bool is_packed;
	uint64_t size, frame_count; // of the plain content
	uint64_t *offsets;	    // of each packed frame, and of the end of the last
};

// Here and below, damage fails with TD_INTERNAL. A plain file has nothing that could show any.
TD_MUST_USE struct td_error *td_unpacker_init(struct td_unpacker *unpacker,
					      struct td_stored_bytes stored,
					      const struct td_digest *digest);
// The same for a file whose descriptor stays at `fd`. Its position is neither used nor moved.
TD_MUST_USE struct td_error *td_unpacker_init_file(struct td_unpacker *unpacker, int *fd,
						   const struct td_digest *digest);
void td_unpacker_deinit(struct td_unpacker *unpacker);
#define TD_AUTO_UNPACKER TD_CLEANUP(td_unpacker_deinit)

static inline size_t td_unpacker_frame_size(const struct td_unpacker *unpacker, uint64_t frame)
{
	return TD_MIN(TD_FRAME_BYTES, unpacker->size - frame * TD_FRAME_BYTES);
}

// Writes td_unpacker_frame_size() bytes, which after a failure are of no use.
TD_MUST_USE struct td_error *td_unpacker_read(const struct td_unpacker *unpacker, uint64_t frame,
					      void *data);

typedef struct td_error *td_plain_sink(void *context, const void *data, size_t size);

// Hands a range of the plain content to `sink`, a frame at a time. The frames are read in batches,
// for each read may be a request to a bucket.
TD_MUST_USE struct td_error *td_unpacker_drain_range(const struct td_unpacker *unpacker,
						     uint64_t offset, uint64_t size,
						     td_plain_sink *sink, void *context);

TD_MUST_USE static inline struct td_error *td_unpacker_drain(const struct td_unpacker *unpacker,
							     td_plain_sink *sink, void *context)
{
	return td_unpacker_drain_range(unpacker, 0, unpacker->size, sink, context);
}
