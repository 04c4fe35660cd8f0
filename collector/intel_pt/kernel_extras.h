// The code that a kernel makes as it runs, outside its text and its modules.
#pragma once

#include "trace/symbols/kcore.h"

// Adds BPF programs, the trampolines of ftrace and kprobes, and the thunks of the mitigation for
// Indirect Target Selection to an image that has the text and the modules.
TD_MUST_USE struct td_error *td_kernel_extras_copy(const struct td_kcore *kcore,
						   struct td_elf_writer *image);
