// How much memory this user may lock for buffers, and the sizes that follow from it.
#pragma once

#include "collector/collector.h"
#include "collector/intel_pt/system.h"

#define TD_PT_MIN_DEFAULT_BYTES (16UL << 10)

// Raises this process's soft limits on open files and locked memory to the hard ones.
void td_pt_raise_limits(void);

// The size of the data ring that goes with an AUX ring.
size_t td_pt_data_ring_bytes(bool is_for_cpu, size_t aux_bytes);

// The size of each AUX ring, unless one is asked for. If `is_drained`, the ring only has to last
// until it is emptied.
TD_MUST_USE struct td_error *td_pt_choose_ring(const struct td_pt_system *system,
					       const struct td_collect_config *config,
					       bool is_drained, uint64_t *ret_bytes);
