// Shows libipt 2.0 the instructions that it does not know, or takes for others, as older ones of
// the same length that branch in the same way.
#pragma once

#include "trace/pt/codemap.h"

// For libipt's read callback: copies the instruction that `region` has at `address`, and what
// follows it. Returns the size or a negative libipt error. `region` may be NULL.
int td_old_code_read(const struct td_region *region, uint64_t address, unsigned bits,
		     uint8_t *buffer, size_t size);

// How many bytes at the start of an instruction are legacy or REX prefixes. Less than `size`.
size_t td_count_prefixes(const uint8_t *code, size_t size, unsigned bits);
