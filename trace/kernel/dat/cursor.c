#include <zlib.h>
#include <zstd.h>

#include "trace/kernel/dat/reader.h"

struct td_bytes td_dat_take(struct td_dat_cursor *cursor, uint64_t size)
{
	cursor->is_short |= size > cursor->rest.size;
	struct td_bytes taken = { cursor->rest.data, cursor->is_short ? 0 : size };
	cursor->rest.data += taken.size;
	cursor->rest.size -= taken.size;
	return taken;
}

uint64_t td_dat_number(struct td_dat_cursor *cursor, size_t size)
{
	struct td_bytes bytes = td_dat_take(cursor, size);
	uint64_t value = 0;
	for (size_t i = 0; i < bytes.size; i++)
		value = value << 8 | bytes.data[cursor->is_big_endian ? i : size - 1 - i];
	return value;
}

struct td_bytes td_dat_counted(struct td_dat_cursor *cursor, size_t count_size)
{
	return td_dat_take(cursor, td_dat_number(cursor, count_size));
}

const char *td_dat_string(struct td_dat_cursor *cursor)
{
	const char *text = (const char *)cursor->rest.data;
	return td_dat_take(cursor, strnlen(text, cursor->rest.size) + 1).size ? text : "";
}

bool td_dat_accept(struct td_dat_cursor *cursor, const char *word)
{
	size_t size = strlen(word) + 1;
	cursor->is_short |= size > cursor->rest.size;
	return !cursor->is_short && memcmp(cursor->rest.data, word, size) == 0 &&
	       td_dat_take(cursor, size).size;
}

struct td_dat_cursor td_dat_at(const struct td_dat_reader *reader, uint64_t offset)
{
	struct td_dat_cursor cursor = { reader->file, reader->flight->is_big_endian };
	td_dat_take(&cursor, offset);
	return cursor;
}

struct td_error *td_dat_check(const struct td_dat_cursor *cursor, const char *what)
{
	if (!cursor->is_short)
		return NULL;
	return td_error_new(
		TD_INVALID,
		"the trace.dat is cut short or damaged in its %s; copy it again from where it was recorded",
		what);
}

struct td_error *td_dat_damaged(const char *fault)
{
	return td_error_new(
		TD_INVALID,
		"the trace.dat is damaged: %s; copy it again from where it was recorded", fault);
}

struct td_error *td_dat_only_text(void)
{
	return td_error_new(
		TD_INVALID,
		"the trace.dat holds a latency tracer's text, and no events; read it with trace-cmd report");
}

struct td_dat_block td_dat_block(struct td_dat_cursor *cursor)
{
	uint64_t packed_size = td_dat_number(cursor, 4);
	uint32_t size = (uint32_t)td_dat_number(cursor, 4);
	return (struct td_dat_block){ td_dat_take(cursor, packed_size), size };
}

bool td_dat_unpack(enum td_dat_compression compression, const struct td_dat_block *block,
		   uint8_t *out)
{
	const struct td_bytes *packed = &block->packed;
	if (compression == TD_DAT_ZSTD)
		return ZSTD_decompress(out, block->size, packed->data, packed->size) == block->size;
	uLongf size = block->size;
	return compression == TD_DAT_ZLIB &&
	       uncompress(out, &size, packed->data, packed->size) == Z_OK && size == block->size;
}
