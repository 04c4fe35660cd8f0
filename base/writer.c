#include "base/writer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "base/vec.h"

#define SINK_BUFFER_BYTES ((size_t)64 << 10)

struct td_error *td_sink_fd(void *context, const void *data, size_t size)
{
	return td_write_all(*(int *)context, data, size);
}

static void drain(struct td_writer *out)
{
	if (out->size && !out->error)
		out->error = out->sink(out->context, out->data, out->size);
	out->size = 0;
}

void td_write_slow(struct td_writer *out, const void *data, size_t size)
{
	if (out->sink)
		drain(out);
	if (out->error)
		return;
	if (out->sink && size >= SINK_BUFFER_BYTES) {
		out->error = out->sink(out->context, data, size);
		return;
	}
	// One byte always stays free, for the NUL.
	size_t wanted = out->sink ? SINK_BUFFER_BYTES : out->size + size + 1;
	if (wanted > out->capacity)
		out->error = td_vec_grow(&out->data, &out->capacity, 1, wanted);
	if (!out->error && size) {
		memcpy(out->data + out->size, data, size);
		out->size += size;
	}
}

void td_write_printable(struct td_writer *out, const char *text)
{
	while (*text) {
		uint8_t first = (uint8_t)*text;
		size_t length = first < 0x80 ? 1 : td_utf8_length(text);
		// U+0080 to U+009F are controls too: U+009B starts an escape sequence.
		if (!length || first < ' ' || first == 0x7f ||
		    (first == 0xc2 && (uint8_t)text[1] < 0xa0))
			td_write_char(out, '?');
		else
			td_write(out, text, length);
		text += length ?: 1;
	}
}

void td_write_decimal(struct td_writer *out, uint64_t value)
{
	char digits[20];
	size_t at = sizeof(digits);
	do
		digits[--at] = (char)('0' + value % 10);
	while (value /= 10);
	td_write(out, digits + at, sizeof(digits) - at);
}

void td_write_hex(struct td_writer *out, uint64_t value)
{
	char digits[18];
	size_t at = sizeof(digits);
	do
		digits[--at] = "0123456789abcdef"[value & 15];
	while (value >>= 4);
	digits[--at] = 'x';
	digits[--at] = '0';
	td_write(out, digits + at, sizeof(digits) - at);
}

void td_writef(struct td_writer *out, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text;
	int length = vasprintf(&text, format, args);
	va_end(args);
	if (length >= 0) {
		td_write(out, text, (size_t)length);
		free(text);
	} else if (!out->error) {
		out->error = td_error_no_memory();
	}
}

struct td_error *td_writer_finish(struct td_writer *out)
{
	td_write_slow(out, "", 0);
	if (!out->error)
		out->data[out->size] = '\0';
	return TD_TAKE(out->error);
}

void td_writer_deinit(struct td_writer *out)
{
	free(out->data);
	td_error_free(out->error);
	*out = (struct td_writer){ 0 };
}
