// The running kernel's code, as an ELF file. The kernel patches itself, so its vmlinux will not do.
#pragma once

#include "trace/bundle/bundle.h"

// Fails, with the remedy, if td_kernel_image_save() is bound to. `proc_root` is "/proc" but in
// tests.
TD_MUST_USE struct td_error *td_kernel_image_check(const char *proc_root);

// Writes the text of the kernel, its loaded modules and the code that it generated from kcore into
// `folder`, with symbols from kallsyms, and maps it in the bundle's kernel space at `_stext`.
TD_MUST_USE struct td_error *td_kernel_image_save(const char *proc_root, const char *folder,
						  struct td_bundle *bundle);
