// The packet at which decoding can begin. A file without one holds no Intel PT.
#pragma once

#include "base/file.h"

#define TD_PSB_BYTES 16

// The offset of the first PSB at or after `from`, or `bytes.size`.
uint64_t td_psb_find(struct td_bytes bytes, uint64_t from);
