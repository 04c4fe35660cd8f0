#include "base/table.h"

#include <stdlib.h>
#include <sys/mman.h>

#define LINE_BYTES 64
#define HUGE_PAGE_BYTES ((size_t)2 << 20)

void *td_table_alloc(size_t count, size_t item_size)
{
	size_t bytes;
	void *table;
	if (__builtin_mul_overflow(count, item_size, &bytes) ||
	    posix_memalign(&table, bytes < HUGE_PAGE_BYTES ? LINE_BYTES : HUGE_PAGE_BYTES, bytes))
		return NULL;
	if (bytes >= HUGE_PAGE_BYTES)
		madvise(table, bytes, MADV_HUGEPAGE);
	return table;
}
