// Picks out the context-switch records that concern a bundle's listed processes.
#pragma once

#include "base/map.h"
#include "base/writer.h"
#include "trace/bundle/bundle.h"

// All zeroes is one that lists nobody.
struct td_compactor {
	struct td_map pids, tids;
};

TD_MUST_USE struct td_error *td_compactor_init(struct td_compactor *compactor,
					       const struct td_bundle *bundle);
void td_compactor_deinit(struct td_compactor *compactor);

// Writes the records to keep to `out`, unless that is NULL, and gives their size. They are the
// listed tasks' switches and the loss records. Where a listed task's own switch was lost, the
// other task's switch that bounds its run is kept too, so that it gains no foreign instructions.
TD_MUST_USE struct td_error *td_compactor_filter(const struct td_compactor *compactor,
						 struct td_bytes switches, struct td_writer *out,
						 size_t *ret_size);
