#include "collector/memory/mappings.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/user.h>
#include <unistd.h>

#include "base/text.h"

#define MAX_SLOW_BYTES (UINT64_C(16) << 30)

// Of <linux/fs.h>, from 6.7 on.
struct scan_request {
	uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
	uint64_t inverted, all_of, any_of, returned;
};

struct scan_region {
	uint64_t start, end, categories;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)
enum { SCAN_FILE = 1 << 2, SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4, SCAN_ZERO = 1 << 5 };
enum { ENTRY_FILE_BIT = 61, ENTRY_SWAPPED_BIT, ENTRY_PRESENT_BIT };

void td_live_mappings_deinit(struct td_live_mappings *mappings)
{
	td_vec_each (mapping, &mappings->list)
		free(mapping->path);
	td_vec_free(&mappings->list);
}

// "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH", with `rest` at the dash.
static struct td_error *add_mapping(struct td_live_mappings *mappings, uint64_t start, char *rest)
{
	struct td_live_mapping mapping = { start, strtoull(rest + 1, &rest, 16) };
	const char *mode = rest + 1;
	mapping.flags = (mode[0] == 'r' ? PF_R : 0) | (mode[1] == 'w' ? PF_W : 0) |
			(mode[2] == 'x' ? PF_X : 0);
	mapping.is_shared = mode[3] == 's';
	mapping.offset = strtoull(mode + 4, &rest, 16);
	mapping.inode = strtoull(strchrnul(rest + 1, ' '), &rest, 10);
	rest += strspn(rest, " ");
	TD_TRY(td_vec_push(&mappings->list, mapping));
	TD_TRY_ALLOC(td_vec_last(&mappings->list)->path, strndup(rest, strcspn(rest, "\n")));
	return NULL;
}

static void read_detail(struct td_live_mapping *mapping, const char *line)
{
	uint64_t bytes = strtoull(line + strcspn(line, "0123456789"), NULL, 10) << 10;
	bool is_both = td_starts_with(line, "Swap:") || td_starts_with(line, "Private_Hugetlb:") ||
		       td_starts_with(line, "Shared_Hugetlb:");
	if (is_both || td_starts_with(line, "Rss:"))
		mapping->used_bytes += bytes;
	if (is_both || td_starts_with(line, "Anonymous:"))
		mapping->changed_bytes += bytes;
	if (td_starts_with(line, "VmFlags:"))
		mapping->is_withheld =
			strstr(line, " dd") || strstr(line, " io") || strstr(line, " pf");
}

static void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

struct td_error *td_live_mappings_read(pid_t tid, struct td_live_mappings *mappings)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/smaps", tid);
	TD_CLEANUP(close_file) FILE *file = fopen(path, "re");
	if (!file)
		return td_error_os("cannot open %s", path);
	TD_AUTO_FREE char *line = NULL;
	for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
		char *rest;
		uint64_t start = strtoull(line, &rest, 16);
		if (*rest == '-')
			TD_TRY(add_mapping(mappings, start, rest));
		else if (mappings->list.count)
			read_detail(td_vec_last(&mappings->list), line);
	}
	return ferror(file) ? td_error_os("cannot read %s", path) : NULL;
}

static struct td_error *add_run(struct td_page_search *search, uint64_t start, uint64_t end)
{
	if (!search->runs.count || td_vec_last(&search->runs)->end != start)
		return td_vec_push(&search->runs, (struct td_page_run){ start, end });
	td_vec_last(&search->runs)->end = end;
	return NULL;
}

struct td_error *td_pages_find_slowly(struct td_page_search *search)
{
	for (uint64_t end = TD_MIN(search->end, search->at + MAX_SLOW_BYTES); search->at < end;) {
		uint64_t entries[4096];
		size_t count = TD_MIN(TD_COUNT(entries), (end - search->at) / PAGE_SIZE);
		if (pread(search->fd, entries, count * 8, (off_t)(search->at / PAGE_SIZE * 8)) !=
		    (ssize_t)count * 8)
			return td_error_os("cannot read the map of its pages");
		for (size_t i = 0; i < count; i++, search->at += PAGE_SIZE)
			if (entries[i] >> ENTRY_SWAPPED_BIT &&
			    !(search->skips_files && entries[i] >> ENTRY_FILE_BIT & 1))
				TD_TRY(add_run(search, search->at, search->at + PAGE_SIZE));
	}
	return NULL;
}

struct td_error *td_pages_find(struct td_page_search *search)
{
	// The page of zeroes that stands in for memory which was only read is as good as none.
	uint64_t unwanted = search->skips_files ? SCAN_FILE : SCAN_ZERO;
	while (search->at < search->end) {
		struct scan_region regions[256] = { 0 };
		struct scan_request request = { .size = sizeof(request),
						.start = search->at,
						.end = search->end,
						.regions = (uintptr_t)regions,
						.region_count = TD_COUNT(regions),
						.inverted = unwanted,
						.all_of = unwanted,
						.any_of = SCAN_PRESENT | SCAN_SWAPPED };
		int count = ioctl(search->fd, SCAN_PAGES, &request);
		if (count < 0)
			return td_pages_find_slowly(search);
		for (int i = 0; i < count; i++)
			TD_TRY(add_run(search, regions[i].start, regions[i].end));
		search->at = request.walk_end;
	}
	return NULL;
}
