// The recorder's side of the shared memory. Writers never wait for it.
#pragma once

#include "base/vec.h"
#include "collector/qemu/shared.h"
#include "collector/software/segment.h"

// A copy of a ring's bytes, oldest first.
struct td_capture {
	uint8_t *data;
	size_t size;
	bool has_wrapped; // the ring has overwritten older bytes
};

void td_capture_deinit(struct td_capture *capture);

struct td_rings {
	struct td_shared *shared;
	struct td_shared_segment segment;
	// Our own copies: a stray write by the command can change what is in `shared`.
	uint64_t ring_bytes;
	uint32_t capacity;
	struct td_capture *stopped; // for each ring; `data` is NULL while it is followed
};

// Makes room for up to `capacity` rings; memory is used only as they fill. Call td_rings_deinit()
// even after a failure.
TD_MUST_USE struct td_error *td_rings_init(struct td_rings *rings, uint64_t ring_bytes,
					   uint32_t capacity);
void td_rings_deinit(struct td_rings *rings);

// The rings that threads have claimed. One whose `tid` is 0 is not ready yet.
uint32_t td_rings_count(const struct td_rings *rings);

// The bytes that td_rings_copy() would give now.
uint64_t td_rings_size(const struct td_rings *rings, uint32_t index);
TD_MUST_USE struct td_error *td_rings_copy(const struct td_rings *rings, uint32_t index,
					   uint64_t offset, uint64_t size, struct td_capture *ret);

// All the bytes, and then packets that end the trace after the thread's current instruction.
TD_MUST_USE struct td_error *td_rings_capture(const struct td_rings *rings, uint32_t index,
					      struct td_capture *ret);

// From now on the ring reads as it is captured now.
TD_MUST_USE struct td_error *td_rings_stop(struct td_rings *rings, uint32_t index);

// The note at `*offset`, which starts at 0 and moves on; NULL after the last.
const struct td_note *td_rings_next_note(const struct td_rings *rings, size_t *offset);
