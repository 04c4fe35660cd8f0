// An event named "sample", printed by a format of the caller's choice. Its fields are x (-10), name
// ("abcd", without a NUL), path (the dynamic string "/x") and bytes (0 to 15).
#pragma once

#include "base/writer.h"
#include "trace/kernel/text/text.h"

struct sample_event {
	const char *print_format;
	uint8_t long_size;
	bool is_big_endian;
	size_t cut_bytes; // from the record's end
};

void sample_event_write_format(struct td_writer *out, const char *print_format);

// The caller frees `*ret`.
TD_MUST_USE struct td_error *sample_event_print(const struct sample_event *sample, char **ret);
// Takes a whole format file, and ignores `print_format`.
TD_MUST_USE struct td_error *sample_event_print_as(const struct sample_event *sample,
						   struct td_flight_format format, char **ret);
