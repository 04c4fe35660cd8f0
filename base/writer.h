// Buffered output, to memory or to a sink.
//
// A writer remembers its first failure and drops what follows, so callers write without checking
// and ask td_writer_finish() at the end. A long loop also tests `error`, to stop early.
#pragma once

#include <stdint.h>
#include <string.h>

#include "base/error.h"

// All zeroes is a writer that keeps everything in `data`.
struct td_writer {
	char *data;
	size_t size, capacity;
	// If set, this takes the buffer each time that it fills.
	struct td_error *(*sink)(void *context, const void *data, size_t size);
	void *context;
	struct td_error *error;
};

// A sink whose context points to a file descriptor.
TD_MUST_USE struct td_error *td_sink_fd(void *context, const void *data, size_t size);

void td_write_slow(struct td_writer *out, const void *data, size_t size);

static inline void td_write(struct td_writer *out, const void *data, size_t size)
{
	if (TD_LIKELY(size < out->capacity - out->size)) {
		memcpy(out->data + out->size, data, size);
		out->size += size;
	} else {
		td_write_slow(out, data, size);
	}
}

static inline void td_write_char(struct td_writer *out, char c)
{
	td_write(out, &c, 1);
}

static inline void td_write_text(struct td_writer *out, const char *text)
{
	td_write(out, text, strlen(text));
}

// For terminals and line-based formats: control characters, and what is not UTF-8, become '?'.
void td_write_printable(struct td_writer *out, const char *text);
void td_write_decimal(struct td_writer *out, uint64_t value);
// "0x" and lower-case digits, without padding.
void td_write_hex(struct td_writer *out, uint64_t value);
TD_PRINTF(2) void td_writef(struct td_writer *out, const char *format, ...);

// Hands the rest to the sink or, without one, puts a NUL after `data`. Returns the first failure.
// Writing may go on afterwards.
TD_MUST_USE struct td_error *td_writer_finish(struct td_writer *out);
void td_writer_deinit(struct td_writer *out);

#define TD_AUTO_WRITER TD_CLEANUP(td_writer_deinit)
