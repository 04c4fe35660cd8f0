// The address that a process failed to read, write or run.
#pragma once

#include "trace/replay/values/machine.h"

// For the signal that stopped `frame`. False if it was not raised by a bad address.
bool td_fault_address(const struct td_kept_memory *memory, const siginfo_t *signal,
		      const struct td_machine_frame *frame, uint64_t *ret);
// For the signal that killed the process.
bool td_fatal_address(const struct td_kept_memory *memory, uint64_t *ret);
