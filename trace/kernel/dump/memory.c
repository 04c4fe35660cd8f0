#include <inttypes.h>
#include <libkdumpfile/kdumpfile.h>

#include "trace/kernel/dump/internal.h"

// Where x86-64 maps the kernel's image. Modules follow it.
#define IMAGE_START UINT64_C(0xffffffff80000000)

// Bits of a page table's entry.
#define PRESENT 0x1
#define HUGE_PAGE 0x80
#define NO_ACCESS 0x100 // Linux's mark on one that is in memory but not present
#define FRAME UINT64_C(0x000ffffffffff000)

static struct td_error *read_space(struct td_dump *dump, kdump_addrspace_t space, uint64_t address,
				   void *data, size_t size)
{
	kdump_status status = kdump_read(dump->file, space, address, data, &size);
	if (status == KDUMP_OK)
		return NULL;
	const char *kind = space == KDUMP_KVADDR ? "address" : "physical address";
	address += size;
	if (status == KDUMP_ERR_NOTIMPL)
		return td_error_new(TD_INVALID,
				    "%s; the dump is damaged, or must be rewritten with "
				    "'makedumpfile -c'",
				    kdump_get_err(dump->file));
	const char *cause = status == KDUMP_ERR_NODATA ? "was left out of the dump" :
			    status == KDUMP_ERR_ADDRXLAT ?
							 "is not mapped in the dump" :
							 "is in a cut or damaged part of the dump";
	return td_error_new(TD_NOT_FOUND, "%s 0x%" PRIx64 " %s", kind, address, cause);
}

struct td_error *td_dump_read_physical(struct td_dump *dump, uint64_t address, void *data,
				       size_t size)
{
	return read_space(dump, KDUMP_MACHPHYSADDR, address, data, size);
}

struct td_error *td_dump_read(struct td_dump *dump, uint64_t address, void *data, size_t size)
{
	// The image needs no page tables, which a cut dump may have lost.
	if (address - IMAGE_START < dump->image_bytes)
		return td_dump_read_physical(dump, address - IMAGE_START + dump->phys_base, data,
					     size);
	return read_space(dump, KDUMP_KVADDR, address, data, size);
}

struct td_error *td_dump_translate(struct td_dump *dump, uint64_t pgd, uint64_t address,
				   uint64_t *ret)
{
	uint64_t table = 0;
	for (unsigned level = dump->page_table_levels;; level--) {
		unsigned shift = 3 + 9 * level;
		uint64_t entry, offset = (address >> shift & 511) * sizeof(entry);
		if (level == dump->page_table_levels)
			TD_TRY(td_dump_read(dump, pgd + offset, &entry, sizeof(entry)));
		else
			TD_TRY(td_dump_read_physical(dump, table + offset, &entry, sizeof(entry)));
		bool is_page = level == 1 || (level <= 3 && entry & HUGE_PAGE);
		if (!(entry & PRESENT) && !(is_page && entry & NO_ACCESS))
			return td_error_new(TD_NOT_FOUND,
					    "the process's address 0x%" PRIx64 " was not in memory",
					    address);
		// Against L1TF, Linux inverts the frame of an entry that is not present.
		table = (entry & PRESENT ? entry : ~entry) & FRAME & ~dump->encryption_mask;
		if (is_page) {
			uint64_t within = (UINT64_C(1) << shift) - 1;
			*ret = (table & ~within) | (address & within);
			return NULL;
		}
	}
}

struct td_error *td_dump_read_user(struct td_dump *dump, uint64_t pgd, uint64_t address, void *data,
				   size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t physical = 0;
		part = TD_DUMP_PAGE_SIZE - (address + done) % TD_DUMP_PAGE_SIZE;
		part = TD_MIN(part, size - done);
		TD_TRY(td_dump_translate(dump, pgd, address + done, &physical));
		TD_TRY(td_dump_read_physical(dump, physical, (uint8_t *)data + done, part));
	}
	return NULL;
}
