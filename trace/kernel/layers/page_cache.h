// A file's contents, as far as the kernel had them in memory.
#pragma once

#include "trace/kernel/dump/dump.h"

// `file` is the address of a struct file. What the dump lacks fails with TD_NOT_FOUND.

// Identifies the contents, however often the file was opened. Gives 0 if that cannot be read.
uint64_t td_page_cache_of(struct td_dump *dump, uint64_t file);

TD_MUST_USE struct td_error *td_page_cache_read(struct td_dump *dump, uint64_t file, uint64_t index,
						uint8_t page[TD_DUMP_PAGE_SIZE]);

// Copies all of it to a nameless file, which the caller closes.
TD_MUST_USE struct td_error *td_page_cache_extract(struct td_dump *dump, uint64_t file,
						   int *ret_fd);
