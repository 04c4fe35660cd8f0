// ELF files that are compressed whole: a kernel's modules, and .gnu_debugdata. Past 1 GiB, or with
// any damage, they are TD_INVALID.
#pragma once

#include "trace/symbols/elf.h"

TD_MUST_USE struct td_error *td_packed_elf_open(struct td_bytes packed, struct td_elf **ret);

// The debug file that a stripped module holds in .gnu_debugdata. Leaves *ret alone without one.
TD_MUST_USE struct td_error *td_elf_open_embedded(const struct td_elf *elf, struct td_elf **ret);
