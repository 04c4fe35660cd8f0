#include "trace/bundle/unpack/packed_elf.h"

#include "base/writer.h"
#include "trace/bundle/unpack/codec.h"
#include "trace/bundle/unpack/feed.h"

#define MAX_BYTES ((uint64_t)1 << 30)

static struct td_error *run(const struct td_codec *codec, void *state, struct td_bytes packed,
			    struct td_writer *out)
{
	struct td_codec_step step = { packed };
	for (uint64_t total = 0; !step.is_complete && !out->error;) {
		uint8_t piece[16384];
		bool has_input = step.in.size;
		step.out = piece;
		step.room = sizeof(piece);
		TD_TRY(codec->run(state, &step));
		size_t size = sizeof(piece) - step.room;
		if (!has_input && !size && !step.is_complete)
			return td_feed_cut(codec->what);
		total += size;
		if (total > MAX_BYTES)
			return td_error_new(TD_INVALID, "it unpacks to more than 1 GiB");
		td_write(out, piece, size);
	}
	return NULL;
}

static struct td_error *write_unpacked(void *context, struct td_writer *out)
{
	struct td_bytes packed = *(const struct td_bytes *)context;
	const struct td_codec *codec = td_codec_recognise(packed);
	if (!codec)
		return td_error_new(TD_INVALID, "it is not compressed in a known way");
	void *state = NULL;
	struct td_error *err = codec->start(&state) ?: run(codec, state, packed, out);
	if (state)
		codec->free(state);
	return err;
}

struct td_error *td_packed_elf_open(struct td_bytes packed, struct td_elf **ret)
{
	struct td_error *err = td_elf_open_made(write_unpacked, &packed, ret);
	if (err && (err->code == TD_UNRECOGNISED || err->code == TD_TOO_LARGE))
		err->code = TD_INVALID;
	return err;
}

struct td_error *td_elf_open_embedded(const struct td_elf *elf, struct td_elf **ret)
{
	struct td_bytes packed = td_elf_find_section(elf, ".gnu_debugdata").bytes;
	return packed.size ? td_error_wrap(td_packed_elf_open(packed, ret), ".gnu_debugdata") :
			     NULL;
}
