// Packets as the translator's run-time writes them, and what libipt makes of any packets.
#pragma once

#include "base/file.h"
#include "base/writer.h"

// Appends a PSB and then random packets, at least `size` bytes in all.
void write_loose_chunk(uint64_t *seed, size_t size, struct td_writer *out);

// Writes each branch, whole address and other packet as text, which packing must not change.
void describe_packets(struct td_bytes packets, struct td_writer *out);

static inline struct td_bytes written_bytes(const struct td_writer *writer)
{
	return (struct td_bytes){ (const uint8_t *)writer->data, writer->size };
}
