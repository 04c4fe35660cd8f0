// The two rings of a perf event: side-band records in the data ring, and packets in the AUX ring.
#pragma once

#include "base/file.h"
#include "collector/intel_pt/system.h"

#define TD_PT_PAGE_BYTES 4096UL

// Set the sizes, which are powers of two, and zero the rest.
struct td_pt_rings {
	size_t data_bytes, aux_bytes;
	struct perf_event_mmap_page *page; // NULL unless they are mapped
	uint8_t *aux;
};

// Unless the AUX ring `overwrites` itself, the kernel stops tracing when it is full. Call
// td_pt_rings_unmap() even after a failure.
TD_MUST_USE struct td_error *td_pt_rings_map(struct td_pt_rings *rings,
					     const struct td_pt_system *system, int fd,
					     bool overwrites);
void td_pt_rings_unmap(struct td_pt_rings *rings, const struct td_pt_system *system);

// Moves the new records to `out`.
void td_pt_rings_take_records(const struct td_pt_rings *rings, struct td_writer *out);

// A ring's bytes, oldest first: one part, or two if they wrap.
struct td_ring_contents {
	struct td_bytes parts[2];
};

struct td_ring_contents td_ring_contents(const uint8_t *ring, size_t ring_bytes, uint64_t from,
					 size_t size);
