#include "trace/bundle/unpack/codec.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/number.h"
#include "trace/bundle/unpack/feed.h"

// Enough for xz -9, zstd --ultra -22 and zstd --long.
#define MAX_WINDOW_LOG 27

#define GZIP "gzip stream"
#define XZ "xz stream"
#define ZSTD "zstd stream"
#define BZIP2 "bzip2 stream"

static void advance(struct td_codec_step *step, size_t in_left, size_t room_left)
{
	step->in = (struct td_bytes){ step->in.data + (step->in.size - in_left), in_left };
	step->out += step->room - room_left;
	step->room = room_left;
}

static struct td_error *window_too_large(const char *what)
{
	return td_error_new(TD_TOO_LARGE,
			    "the %s needs a window of more than %s; compress with a smaller one",
			    what, td_format_size(1 << MAX_WINDOW_LOG).text);
}

static bool gzip_recognise(struct td_bytes head)
{
	return td_bytes_start_with(head, "\x1f\x8b\x08", 3);
}

static struct td_error *gzip_start(void **state)
{
	if (*state)
		return inflateReset(*state) == Z_OK ? NULL : td_error_no_memory();
	TD_TRY_ALLOC(*state, calloc(1, sizeof(z_stream)));
	return inflateInit2(*state, MAX_WBITS + 16) == Z_OK ? NULL : td_error_no_memory();
}

static struct td_error *gzip_run(void *state, struct td_codec_step *step)
{
	z_stream *stream = state;
	stream->next_in = step->in.data;
	stream->avail_in = (uInt)step->in.size;
	stream->next_out = step->out;
	stream->avail_out = (uInt)step->room;
	int status = inflate(stream, Z_NO_FLUSH);
	advance(step, stream->avail_in, stream->avail_out);
	step->is_complete = status == Z_STREAM_END;
	if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
		return NULL;
	if (status == Z_MEM_ERROR)
		return td_error_no_memory();
	return td_feed_damaged(GZIP, stream->msg ? stream->msg : zError(status));
}

static void gzip_free(void *state)
{
	inflateEnd(state);
	free(state);
}

static bool xz_recognise(struct td_bytes head)
{
	return td_bytes_start_with(head, "\3757zXZ\0", 6);
}

static struct td_error *xz_start(void **state)
{
	if (!*state)
		TD_TRY_ALLOC(*state, calloc(1, sizeof(lzma_stream)));
	uint64_t limit = (1 << MAX_WINDOW_LOG) + (1 << 20); // with the decoder's own tables
	return lzma_stream_decoder(*state, limit, 0) == LZMA_OK ? NULL : td_error_no_memory();
}

static struct td_error *xz_run(void *state, struct td_codec_step *step)
{
	lzma_stream *stream = state;
	stream->next_in = step->in.data;
	stream->avail_in = step->in.size;
	stream->next_out = step->out;
	stream->avail_out = step->room;
	lzma_ret status = lzma_code(stream, LZMA_RUN);
	advance(step, stream->avail_in, stream->avail_out);
	step->is_complete = status == LZMA_STREAM_END;
	switch (status) {
	case LZMA_OK:
	case LZMA_STREAM_END:
	case LZMA_BUF_ERROR:
		return NULL;
	case LZMA_MEM_ERROR:
		return td_error_no_memory();
	case LZMA_MEMLIMIT_ERROR:
		return window_too_large(XZ);
	default:
		return td_feed_damaged(XZ, status == LZMA_OPTIONS_ERROR ? "unknown options" :
									  "corrupt data");
	}
}

static void xz_free(void *state)
{
	lzma_end(state);
	free(state);
}

static bool zstd_recognise(struct td_bytes head)
{
	// pzstd starts with a skippable frame.
	return td_bytes_start_with(head, "\x28\xb5\x2f\xfd", 4) ||
	       (head.size >= 4 && head.data[0] >> 4 == 5 &&
		!memcmp(head.data + 1, "\x2a\x4d\x18", 3));
}

static struct td_error *zstd_start(void **state)
{
	// After a whole frame, a context is ready for the next.
	if (!*state) {
		TD_TRY_ALLOC(*state, ZSTD_createDCtx());
		ZSTD_DCtx_setParameter(*state, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	}
	return NULL;
}

static struct td_error *zstd_run(void *state, struct td_codec_step *step)
{
	ZSTD_inBuffer in = { step->in.data, step->in.size };
	ZSTD_outBuffer out = { step->out, step->room };
	size_t status = ZSTD_decompressStream(state, &out, &in);
	advance(step, in.size - in.pos, out.size - out.pos);
	step->is_complete = !status;
	switch (ZSTD_getErrorCode(status)) {
	case ZSTD_error_no_error:
		return NULL;
	case ZSTD_error_memory_allocation:
		return td_error_no_memory();
	case ZSTD_error_frameParameter_windowTooLarge:
		return window_too_large(ZSTD);
	default:
		return td_feed_damaged(ZSTD, ZSTD_getErrorName(status));
	}
}

static void zstd_free(void *state)
{
	ZSTD_freeDCtx(state);
}

static bool bzip2_recognise(struct td_bytes head)
{
	return head.size >= 10 && !memcmp(head.data, "BZh", 3) &&
	       !memcmp(head.data + 4, "1AY&SY", 6);
}

static struct td_error *bzip2_start(void **state)
{
	if (*state)
		BZ2_bzDecompressEnd(*state);
	else
		TD_TRY_ALLOC(*state, calloc(1, sizeof(bz_stream)));
	return BZ2_bzDecompressInit(*state, 0, 0) == BZ_OK ? NULL : td_error_no_memory();
}

static struct td_error *bzip2_run(void *state, struct td_codec_step *step)
{
	bz_stream *stream = state;
	stream->next_in = (char *)step->in.data;
	stream->avail_in = (unsigned)step->in.size;
	stream->next_out = (char *)step->out;
	stream->avail_out = (unsigned)step->room;
	int status = BZ2_bzDecompress(stream);
	advance(step, stream->avail_in, stream->avail_out);
	step->is_complete = status == BZ_STREAM_END;
	if (status == BZ_OK || status == BZ_STREAM_END)
		return NULL;
	return status == BZ_MEM_ERROR ? td_error_no_memory() :
					td_feed_damaged(BZIP2, "corrupt data");
}

static void bzip2_free(void *state)
{
	BZ2_bzDecompressEnd(state);
	free(state);
}

const struct td_codec *td_codec_recognise(struct td_bytes head)
{
	static const struct td_codec codecs[] = {
		{ GZIP, ".gz", gzip_recognise, gzip_start, gzip_run, gzip_free },
		{ XZ, ".xz", xz_recognise, xz_start, xz_run, xz_free },
		{ ZSTD, ".zst", zstd_recognise, zstd_start, zstd_run, zstd_free },
		{ BZIP2, ".bz2", bzip2_recognise, bzip2_start, bzip2_run, bzip2_free },
	};
	for (size_t i = 0; i < TD_COUNT(codecs); i++)
		if (codecs[i].recognise(head))
			return &codecs[i];
	return NULL;
}
