#include "base/slab.h"

#include <sys/mman.h>

#define STEP_BYTES ((size_t)256 << 10)

static size_t round_up(size_t bytes)
{
	return (bytes + STEP_BYTES - 1) / STEP_BYTES * STEP_BYTES;
}

struct td_error *td_slab_init(struct td_slab *slab, size_t max_bytes)
{
	size_t bytes = round_up(max_bytes);
	void *items =
		mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (items == MAP_FAILED)
		return td_error_os("cannot reserve address space");
	*slab = (struct td_slab){ .items = items, .reserved_bytes = bytes };
	return NULL;
}

struct td_error *td_slab_ensure(struct td_slab *slab, size_t bytes)
{
	if (bytes <= slab->usable_bytes)
		return NULL;
	if (bytes > slab->reserved_bytes)
		return td_error_new(TD_TOO_LARGE, "a table outgrew its %zu bytes",
				    slab->reserved_bytes);
	if (mprotect(slab->items, round_up(bytes), PROT_READ | PROT_WRITE) < 0)
		return td_error_no_memory();
	slab->usable_bytes = round_up(bytes);
	return NULL;
}

void td_slab_deinit(struct td_slab *slab)
{
	if (slab->items)
		munmap(slab->items, slab->reserved_bytes);
	*slab = (struct td_slab){ 0 };
}
