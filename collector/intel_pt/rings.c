#include "collector/intel_pt/rings.h"

#include <sys/mman.h>

#include "collector/intel_pt/refusal.h"

struct td_error *td_pt_rings_map(struct td_pt_rings *rings, const struct td_pt_system *system,
				 int fd, bool overwrites)
{
	size_t first_bytes = TD_PT_PAGE_BYTES + rings->data_bytes;
	void *page = system->mmap(first_bytes, PROT_READ | PROT_WRITE, fd, 0);
	if (page == MAP_FAILED)
		return td_pt_explain_mapping(rings->aux_bytes);
	rings->page = page;
	rings->page->aux_offset = first_bytes;
	rings->page->aux_size = rings->aux_bytes;
	// To map it read-only is what makes it overwrite.
	void *aux = system->mmap(rings->aux_bytes, overwrites ? PROT_READ : PROT_READ | PROT_WRITE,
				 fd, (off_t)first_bytes);
	if (aux == MAP_FAILED)
		return td_pt_explain_mapping(rings->aux_bytes);
	rings->aux = aux;
	return NULL;
}

void td_pt_rings_unmap(struct td_pt_rings *rings, const struct td_pt_system *system)
{
	if (rings->aux)
		system->munmap(TD_TAKE(rings->aux), rings->aux_bytes);
	if (rings->page)
		system->munmap(TD_TAKE(rings->page), TD_PT_PAGE_BYTES + rings->data_bytes);
}

struct td_ring_contents td_ring_contents(const uint8_t *ring, size_t ring_bytes, uint64_t from,
					 size_t size)
{
	size_t start = from & (ring_bytes - 1), first = TD_MIN(size, ring_bytes - start);
	return (struct td_ring_contents){ { { ring + start, first }, { ring, size - first } } };
}

void td_pt_rings_take_records(const struct td_pt_rings *rings, struct td_writer *out)
{
	struct perf_event_mmap_page *page = rings->page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	struct td_ring_contents fresh = td_ring_contents((const uint8_t *)page + TD_PT_PAGE_BYTES,
							 rings->data_bytes, tail, head - tail);
	for (size_t i = 0; i < TD_COUNT(fresh.parts); i++)
		if (fresh.parts[i].size)
			td_write(out, fresh.parts[i].data, fresh.parts[i].size);
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}
