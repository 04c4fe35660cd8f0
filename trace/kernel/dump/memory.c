#include <inttypes.h>

#include "trace/kernel/dump/internal.h"

// Where x86-64 maps the kernel's image. Modules follow it.
#define IMAGE_START UINT64_C(0xffffffff80000000)

// Bits of a page table's entry.
#define PRESENT 0x1
#define HUGE_PAGE 0x80
#define NO_ACCESS 0x100 // Linux's mark on one that is in memory but not present
#define FRAME UINT64_C(0x000ffffffffff000)

// libkdumpfile gives zeroes for a page that an ELF dump lacks, if a segment starts right after it.
static bool is_left_out(struct td_dump *dump, uint64_t address)
{
	uint64_t page = address / TD_DUMP_PAGE_SIZE;
	unsigned char is_there = 0;
	return dump->pages && !kdump_bmp_get_bits(dump->pages, page, page, &is_there) &&
	       !(is_there & 1);
}

struct td_error *td_dump_read_physical(struct td_dump *dump, uint64_t address, void *data,
				       size_t size)
{
	if (address < dump->cut_end && address + size > dump->cut_start)
		return td_error_new(TD_NOT_FOUND,
				    "physical address 0x%" PRIx64
				    " is past the place where the dump is cut",
				    TD_MAX(address, dump->cut_start));
	size_t done = 0;
	while (done < size && !is_left_out(dump, address + done))
		done += TD_DUMP_PAGE_SIZE - (address + done) % TD_DUMP_PAGE_SIZE;
	kdump_status status = KDUMP_ERR_NODATA;
	if (done < size)
		size = done;
	else
		status = kdump_read(dump->file, KDUMP_MACHPHYSADDR, address, data, &size);
	if (status == KDUMP_OK)
		return NULL;
	if (status == KDUMP_ERR_NODATA)
		return td_error_new(TD_NOT_FOUND,
				    "physical address 0x%" PRIx64 " was left out of the dump",
				    address + size);
	return td_error_new(TD_NOT_FOUND, "physical address 0x%" PRIx64 " is unreadable (%s)",
			    address + size, kdump_get_err(dump->file));
}

static struct td_error *translate_kernel(struct td_dump *dump, uint64_t address, uint64_t *ret)
{
	// The image needs no page tables, which a cut dump may have lost.
	if (address - IMAGE_START < dump->image_bytes) {
		*ret = address - IMAGE_START + dump->phys_base;
		return NULL;
	}
	addrxlat_fulladdr_t place = { address, ADDRXLAT_KVADDR };
	if (!dump->translator ||
	    addrxlat_fulladdr_conv(&place, ADDRXLAT_KPHYSADDR, dump->translator, dump->address_map))
		return td_error_new(TD_NOT_FOUND, "address 0x%" PRIx64 " is not mapped in %s",
				    address,
				    dump->cut_end ? "what is left of the dump" : "the dump");
	*ret = place.addr;
	return NULL;
}

// A `pgd` of 0 is the kernel's.
static struct td_error *read_virtual(struct td_dump *dump, uint64_t pgd, uint64_t address,
				     void *data, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		uint64_t physical = 0;
		part = TD_DUMP_PAGE_SIZE - (address + done) % TD_DUMP_PAGE_SIZE;
		part = TD_MIN(part, size - done);
		TD_TRY(pgd ? td_dump_translate(dump, pgd, address + done, &physical) :
			     translate_kernel(dump, address + done, &physical));
		TD_TRY(td_dump_read_physical(dump, physical, (uint8_t *)data + done, part));
	}
	return NULL;
}

struct td_error *td_dump_read(struct td_dump *dump, uint64_t address, void *data, size_t size)
{
	return read_virtual(dump, 0, address, data, size);
}

struct td_error *td_dump_translate(struct td_dump *dump, uint64_t pgd, uint64_t address,
				   uint64_t *ret)
{
	uint64_t table = 0;
	TD_TRY(translate_kernel(dump, pgd, &table));
	for (unsigned level = dump->page_table_levels;; level--) {
		unsigned shift = 3 + 9 * level;
		uint64_t entry = 0, offset = (address >> shift & 511) * sizeof(entry);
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
	return read_virtual(dump, pgd, address, data, size);
}
