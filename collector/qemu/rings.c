#include "collector/qemu/rings.h"

#include <string.h>

#include "collector/software/packets.h"

#define ENDING_BYTES 32
#define COPY_ATTEMPTS 8

void td_capture_deinit(struct td_capture *capture)
{
	free(TD_TAKE(capture->data));
}

struct td_error *td_rings_init(struct td_rings *rings, uint64_t ring_bytes, uint32_t capacity)
{
	*rings = (struct td_rings){ .ring_bytes = ring_bytes, .capacity = capacity };
	TD_TRY(td_shared_segment_init(&rings->segment, sizeof(struct td_shared), ring_bytes,
				      &rings->capacity));
	rings->shared = rings->segment.memory;
	rings->shared->ring_bytes = ring_bytes;
	rings->shared->ring_count = rings->capacity;
	TD_TRY_ALLOC(rings->stopped, calloc(rings->capacity, sizeof(*rings->stopped)));
	return NULL;
}

void td_rings_deinit(struct td_rings *rings)
{
	for (uint32_t i = 0; rings->stopped && i < rings->capacity; i++)
		td_capture_deinit(&rings->stopped[i]);
	free(rings->stopped);
	if (rings->shared)
		rings->shared->is_closed = true;
	td_shared_segment_deinit(&rings->segment);
}

uint32_t td_rings_count(const struct td_rings *rings)
{
	uint32_t used = rings->shared->rings_used;
	return TD_MIN(used, rings->capacity);
}

static union td_ring_progress read_progress(const struct td_rings *rings, uint32_t index)
{
	atomic_thread_fence(memory_order_acquire);
	union td_ring_progress progress = { .both = rings->shared->rings[index].progress.both };
	atomic_thread_fence(memory_order_acquire);
	return progress;
}

// How many of the bytes before the head are intact.
static uint64_t kept_bytes(const struct td_rings *rings, union td_ring_progress progress)
{
	return TD_MIN(progress.cursor >> 8, rings->ring_bytes - TD_RING_SLACK_BYTES);
}

static uint64_t oldest_byte(const struct td_rings *rings, union td_ring_progress progress)
{
	return (progress.cursor >> 8) - kept_bytes(rings, progress);
}

uint64_t td_rings_size(const struct td_rings *rings, uint32_t index)
{
	const struct td_capture *stopped = &rings->stopped[index];
	return stopped->data ? stopped->size : kept_bytes(rings, read_progress(rings, index));
}

// Returns how many bytes at the start of the copy the writer overtook meanwhile.
static uint64_t copy_live(const struct td_rings *rings, uint32_t index, uint64_t from,
			  struct td_capture *copy)
{
	const uint8_t *ring = rings->shared->data + index * rings->ring_bytes;
	size_t start = from & (rings->ring_bytes - 1);
	size_t first = TD_MIN(copy->size, rings->ring_bytes - start);
	memcpy(copy->data, ring + start, first);
	memcpy(copy->data + first, ring, copy->size - first);
	uint64_t oldest = oldest_byte(rings, read_progress(rings, index));
	return oldest > from ? TD_MIN(oldest - from, copy->size) : 0;
}

// Leaves room for an ending. `ret_progress` is where the copy ends, if it goes to the head.
static struct td_error *copy_range(const struct td_rings *rings, uint32_t index, uint64_t offset,
				   uint64_t size, struct td_capture *ret,
				   union td_ring_progress *ret_progress)
{
	const struct td_capture *stopped = &rings->stopped[index];
	for (int attempt = 1;; attempt++) {
		union td_ring_progress progress = read_progress(rings, index);
		uint64_t kept = stopped->data ? stopped->size : kept_bytes(rings, progress);
		uint64_t start = TD_MIN(offset, kept), lost = 0;
		struct td_capture copy = { .size = TD_MIN(size, kept - start) };
		TD_TRY_ALLOC(copy.data, malloc(copy.size + ENDING_BYTES));
		if (stopped->data) {
			memcpy(copy.data, stopped->data + start, copy.size);
			copy.has_wrapped = stopped->has_wrapped;
			progress = (union td_ring_progress){ 0 };
		} else {
			lost = copy_live(rings, index, oldest_byte(rings, progress) + start, &copy);
			copy.has_wrapped = lost || oldest_byte(rings, progress);
		}
		if (lost <= copy.size / 2 || attempt == COPY_ATTEMPTS) {
			copy.size -= lost;
			if (lost)
				memmove(copy.data, copy.data + lost, copy.size);
			*ret = copy;
			*ret_progress = progress;
			return NULL;
		}
		td_capture_deinit(&copy);
	}
}

struct td_error *td_rings_copy(const struct td_rings *rings, uint32_t index, uint64_t offset,
			       uint64_t size, struct td_capture *ret)
{
	union td_ring_progress progress;
	return copy_range(rings, index, offset, size, ret, &progress);
}

static void append(struct td_capture *capture, struct td_encoded packet)
{
	memcpy(capture->data + capture->size, &packet.bytes, packet.size);
	capture->size += packet.size;
}

struct td_error *td_rings_capture(const struct td_rings *rings, uint32_t index,
				  struct td_capture *ret)
{
	union td_ring_progress progress;
	TD_TRY(copy_range(rings, index, 0, UINT64_MAX, ret, &progress));
	append(ret, td_encode_tnt((uint8_t)progress.cursor));
	enum td_ring_ending ending = td_position_ending(progress.position);
	if (ending == TD_RING_ENDING_BEFORE)
		append(ret, td_encode_ip(TD_OP_FUP, td_position_address(progress.position),
					 TD_NO_LAST_IP));
	// Decoders bind a TIP.PGD to a near branch only if it has an address.
	if (ending == TD_RING_ENDING_BRANCH)
		append(ret, td_encode_ip(TD_OP_PGD, 0, TD_NO_LAST_IP));
	else if (ending != TD_RING_ENDING_NONE)
		append(ret, TD_PGD_WITHOUT_IP);
	return NULL;
}

struct td_error *td_rings_stop(struct td_rings *rings, uint32_t index)
{
	if (rings->stopped[index].data)
		return NULL;
	struct td_capture capture;
	TD_TRY(td_rings_capture(rings, index, &capture));
	rings->stopped[index] = capture;
	return NULL;
}

const struct td_note *td_rings_next_note(const struct td_rings *rings, size_t *offset)
{
	if (TD_NOTES_BYTES - *offset <= sizeof(struct td_note))
		return NULL;
	const struct td_note *note = (const void *)(rings->shared->notes + *offset);
	size_t size = note->size;
	if (size <= sizeof(*note) || size % 8 || size > TD_NOTES_BYTES - *offset ||
	    note->text[size - sizeof(*note) - 1])
		return NULL;
	*offset += size;
	return note;
}
