// A process's mappings, as /proc/PID/maps shows them.
#pragma once

#include "trace/kernel/layers/machine.h"

// Fills `process->mappings` from an mm_struct. After a failure it has those that could be read.
TD_MUST_USE struct td_error *td_mappings_read(struct td_machine *machine, uint64_t mm,
					      struct td_machine_process *process);

// The path of a struct file, from the root of its mount namespace. It belongs to the machine.
TD_MUST_USE struct td_error *td_file_path(struct td_machine *machine, uint64_t file,
					  const char **ret);
