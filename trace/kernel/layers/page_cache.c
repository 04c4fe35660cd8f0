#include "trace/kernel/layers/page_cache.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "trace/kernel/dump/reader.h"

#define MAX_FILE_MIB 1024
#define MAX_XARRAY_STEPS 32

// The low bits of an xarray's entry tell a pointer from a number and from the array's own things.
// Of those, a small one names a sibling slot: see include/linux/xarray.h.
#define XA_TAG_BITS 2
#define XA_TAG_MASK 3
#define XA_INTERNAL 2
#define XA_MAX_SPECIAL 4096

static uint64_t load_entry(struct td_dump_reader *reader, uint64_t xarray, uint64_t index)
{
	struct td_dump_member slots = td_dump_reader_member(reader, "xa_node.slots");
	uint64_t entry = td_dump_reader_get(reader, xarray, "xarray.xa_head"), node = 0;
	for (int step = 0; step < MAX_XARRAY_STEPS && slots.count; step++) {
		if ((entry & XA_TAG_MASK) != XA_INTERNAL)
			return entry & XA_TAG_MASK || (!node && index) ? 0 : entry;
		uint64_t slot = entry >> XA_TAG_BITS;
		if (entry > XA_MAX_SPECIAL) {
			bool is_root = !node;
			node = entry - XA_INTERNAL;
			slot = index >> td_dump_reader_get(reader, node, "xa_node.shift") % 64;
			slot = is_root ? slot : slot % slots.count;
		}
		if (!node || slot >= slots.count)
			break;
		entry = td_dump_reader_u64(reader, node + slots.offset + slot * sizeof(entry));
	}
	return 0;
}

uint64_t td_page_cache_of(struct td_dump *dump, uint64_t file)
{
	struct td_dump_reader reader = { dump };
	uint64_t cache = td_dump_reader_get(&reader, file, "file.f_mapping");
	td_error_free(td_dump_reader_finish(&reader));
	return cache;
}

static uint64_t vmemmap(struct td_dump_reader *reader)
{
	// Without CONFIG_DYNAMIC_MEMORY_LAYOUT it lies at a fixed address.
	if (!td_dump_symbol(reader->dump, "vmemmap_base"))
		return UINT64_C(0xffffea0000000000);
	return td_dump_reader_u64(reader, td_dump_reader_symbol(reader, "vmemmap_base"));
}

struct td_error *td_page_cache_read(struct td_dump *dump, uint64_t file, uint64_t index,
				    uint8_t page[TD_DUMP_PAGE_SIZE])
{
	struct td_dump_reader reader = { dump };
	uint64_t cache = td_dump_reader_get(&reader, file, "file.f_mapping");
	uint64_t head = load_entry(
		&reader, cache + td_dump_reader_offset(&reader, "address_space.i_pages"), index);
	// The flags come first, under a name that varies.
	bool is_valid = head && td_dump_reader_u64(&reader, head) >>
						td_dump_reader_enum(&reader, "PG_uptodate") % 64 &
					1;
	TD_TRY(td_dump_reader_finish(&reader));
	if (!is_valid)
		return td_error_new(TD_NOT_FOUND, "page %" PRIu64 " was not in the page cache",
				    index);
	// One entry may stand for several pages in a row.
	uint64_t first_index = td_dump_reader_get(
		&reader, head, td_dump_has(dump, "folio.index") ? "folio.index" : "page.index");
	uint64_t frame = (head - vmemmap(&reader)) / (td_dump_reader_size(&reader, "page") ?: 1);
	TD_TRY(td_dump_reader_finish(&reader));
	return td_dump_read_physical(dump, (frame + index - first_index) * TD_DUMP_PAGE_SIZE, page,
				     TD_DUMP_PAGE_SIZE);
}

struct td_error *td_page_cache_extract(struct td_dump *dump, uint64_t file, int *ret_fd)
{
	struct td_dump_reader reader = { dump };
	uint64_t cache = td_dump_reader_get(&reader, file, "file.f_mapping");
	uint64_t inode = td_dump_reader_get(&reader, cache, "address_space.host");
	uint64_t size = td_dump_reader_get(&reader, inode, "inode.i_size");
	TD_TRY(td_dump_reader_finish(&reader));
	if (size >> 20 >= MAX_FILE_MIB)
		return td_error_new(TD_TOO_LARGE, "a file of %d MiB or more is not copied out",
				    MAX_FILE_MIB);
	TD_AUTO_CLOSE int fd = memfd_create("cached", MFD_CLOEXEC);
	if (fd < 0)
		return td_error_os("cannot make a file in memory");
	for (uint64_t offset = 0; offset < size; offset += TD_DUMP_PAGE_SIZE) {
		uint8_t page[TD_DUMP_PAGE_SIZE];
		TD_TRY(td_page_cache_read(dump, file, offset / sizeof(page), page));
		TD_TRY(td_write_all(fd, page, TD_MIN(size - offset, sizeof(page))));
	}
	*ret_fd = td_take_fd(&fd);
	return NULL;
}
