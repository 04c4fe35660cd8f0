// Finds the memory that a cut file has lost. libkdumpfile would give zeroes for it.
#include <gelf.h>
#include <sys/stat.h>

#include "trace/kernel/dump/internal.h"

// In the header of a compressed dump.
#define BLOCKS_OFFSET 428
struct blocks {
	uint32_t bytes, sub_header_count, bitmap_count;
};

struct page_descriptor {
	uint64_t offset;
	uint32_t size, flags;
	uint64_t page_flags;
};

static void lose(struct td_dump *dump, uint64_t start, uint64_t end)
{
	dump->cut_start = dump->cut_end ? TD_MIN(dump->cut_start, start) : start;
	dump->cut_end = TD_MAX(dump->cut_end, end);
}

// Segments come in the order of their addresses, but for a copy of the kernel's image before them.
static void check_segments(struct td_dump *dump, uint64_t file_size)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(dump->fd, ELF_C_READ, NULL);
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		uint64_t kept = file_size - TD_MIN(segment.p_offset, file_size);
		if (segment.p_type == PT_LOAD && kept < segment.p_filesz)
			lose(dump, segment.p_paddr + kept - kept % TD_DUMP_PAGE_SIZE,
			     segment.p_paddr + segment.p_filesz);
	}
	elf_end(elf);
}

// How many of `count` pages are whole, going by their descriptors at `offset`.
static uint64_t count_whole(int fd, uint64_t file_size, uint64_t offset, uint64_t count)
{
	struct page_descriptor pages[512];
	uint64_t done = 0;
	while (done < count) {
		ssize_t got =
			pread(fd, pages, TD_MIN(count - done, TD_COUNT(pages)) * sizeof(*pages),
			      (off_t)(offset + done * sizeof(*pages)));
		if (got < (ssize_t)sizeof(*pages))
			break;
		for (size_t i = 0; i < (size_t)got / sizeof(*pages); i++, done++)
			if (!pages[i].offset || pages[i].offset + pages[i].size > file_size)
				return done;
	}
	return done;
}

// Each page in the bitmap has a descriptor, in order, and so does its data.
static void check_pages(struct td_dump *dump, uint64_t file_size)
{
	struct blocks blocks;
	if (pread(dump->fd, &blocks, sizeof(blocks), BLOCKS_OFFSET) != sizeof(blocks) ||
	    !dump->pages)
		return;
	uint64_t offset =
		blocks.bytes * (UINT64_C(1) + blocks.sub_header_count + blocks.bitmap_count);
	for (kdump_addr_t page = 0, end; !kdump_bmp_find_set(dump->pages, &page); page = end) {
		end = page;
		if (kdump_bmp_find_clear(dump->pages, &end) || end <= page)
			return;
		uint64_t whole = count_whole(dump->fd, file_size, offset, end - page);
		if (whole < end - page) {
			lose(dump, (page + whole) * TD_DUMP_PAGE_SIZE, UINT64_MAX);
			return;
		}
		offset += whole * sizeof(struct page_descriptor);
	}
}

struct td_error *td_dump_find_cut(struct td_dump *dump)
{
	struct stat status;
	char magic[SELFMAG];
	if (fstat(dump->fd, &status) < 0 || pread(dump->fd, magic, sizeof(magic), 0) < 0)
		return td_error_os("cannot read the dump");
	if (memcmp(magic, ELFMAG, SELFMAG) == 0)
		check_segments(dump, (uint64_t)status.st_size);
	else
		check_pages(dump, (uint64_t)status.st_size);
	if (dump->cut_end)
		td_dump_warn(dump,
			     td_error_new(TD_INVALID,
					  "memory from physical address 0x%zx on is lost",
					  (size_t)dump->cut_start),
			     "the dump is cut short");
	return NULL;
}
