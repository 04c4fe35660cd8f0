// A process's mappings, and which of their pages are in use, from /proc.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

struct td_live_mapping {
	uint64_t start, end, offset, inode;
	char *path;	// or a name such as "[stack]", or empty
	uint32_t flags; // PF_R and the like
	bool is_shared;
	bool is_withheld; // by MADV_DONTDUMP, or as a device's memory
	// In memory or in swap: all of its pages, and those that it has copied from its file.
	uint64_t used_bytes, changed_bytes;
};

// By address. All zeroes is none.
struct td_live_mappings {
	TD_VEC(struct td_live_mapping) list;
};

// Call td_live_mappings_deinit() even after a failure.
TD_MUST_USE struct td_error *td_live_mappings_read(pid_t tid, struct td_live_mappings *mappings);
void td_live_mappings_deinit(struct td_live_mappings *mappings);

struct td_page_run {
	uint64_t start, end;
};

// A search of /proc/PID/pagemap for pages that are in memory or in swap.
struct td_page_search {
	int fd;
	bool skips_files; // pages that are a file's own do not count
	uint64_t at, end; // `at` moves on; it stays short of `end` if the search had to give up
	TD_VEC(struct td_page_run) runs; // appended to
};

// Takes time for what is in use, however large the range.
TD_MUST_USE struct td_error *td_pages_find(struct td_page_search *search);
// What that does before Linux 6.7: it looks at each page, of the first 16 GiB.
TD_MUST_USE struct td_error *td_pages_find_slowly(struct td_page_search *search);
