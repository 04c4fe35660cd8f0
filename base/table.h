// Memory for a table that is read at random.
#pragma once

#include <stddef.h>

// Uninitialised, aligned to a line of the cache, and for free(). NULL if there is no memory.
// A large one lies in huge pages where Linux has any, or each look-up would miss the TLB too.
void *td_table_alloc(size_t count, size_t item_size);
