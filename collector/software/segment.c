#include "collector/software/segment.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <sys/shm.h>

static bool attach(struct td_shared_segment *segment, size_t size)
{
	segment->id = shmget(IPC_PRIVATE, size, SHM_NORESERVE | 0600);
	if (segment->id < 0)
		return false;
	void *memory = shmat(segment->id, NULL, 0);
	// It goes with its last user. Until then Linux lets others attach it.
	shmctl(segment->id, IPC_RMID, NULL);
	if ((intptr_t)memory == -1)
		return false;
	madvise(memory, size, MADV_DONTDUMP);
	segment->memory = memory;
	return true;
}

struct td_error *td_shared_segment_init(struct td_shared_segment *segment, size_t header_bytes,
					size_t item_bytes, uint32_t *count)
{
	for (; !attach(segment, header_bytes + *count * item_bytes); *count /= 2) {
		if (*count == 1)
			return td_error_new(
				TD_UNAVAILABLE,
				"cannot get shared memory for the buffers (%m): ask for "
				"smaller ones, or raise kernel.shmmax and kernel.shmall");
	}
	return NULL;
}

void td_shared_segment_deinit(struct td_shared_segment *segment)
{
	if (segment->memory)
		shmdt(TD_TAKE(segment->memory));
}
