// The entries of a file's unwind table, .eh_frame.
#pragma once

#include "trace/symbols/elf.h"
#include "trace/symbols/intervals.h"

// A frame description entry: one function, or one contiguous part of it.
struct td_fde {
	uint64_t start, end;
	uint64_t lsda; // the address of its exception table, or 0
};

struct td_fde_visitor {
	struct td_error *(*entry)(void *context, const struct td_fde *fde);
	void *context;
};

// Visits the entries in the file's order, and passes over those that cannot be read.
TD_MUST_USE struct td_error *td_eh_frame_visit(const struct td_elf *elf,
					       const struct td_fde_visitor *visitor);

// Fills `pads` with the code that an exception may leave through a landing pad, flattened. An
// interval's value is the low 32 bits of its pad's address.
TD_MUST_USE struct td_error *td_eh_frame_list_pads(const struct td_elf *elf,
						   struct td_intervals *pads);
