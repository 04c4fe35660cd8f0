// The shape of a function's code: its kinds of instruction and its branches, without registers,
// constants and the addresses of other things. Two builds of one shape can be compared by offset.
#pragma once

#include "base/file.h"
#include "base/map.h"

// `code` is the whole of a contiguous part of a function. Adds `origin` plus the offset of each
// target of a branch within it to `targets`.
TD_MUST_USE struct td_error *td_shape_read(struct td_bytes code, unsigned bits, uint64_t origin,
					   struct td_map *targets, uint64_t *ret);
