// Loads a shared library that needs nothing of libc but memcpy(), memset() and strlen().
//
// Distributions build Zydis only as a shared library, and a second dynamic linker and libc in the
// process would read the program's environment and claim its thread's state in the kernel.
#pragma once

#include "collector/translator/runtime/loading/image.h"

struct td_library {
	uint64_t bias;
	const Elf64_Sym *symbols;
	const char *names;
};

bool td_library_load(const char *path, struct td_library *ret);
// A function, or NULL.
void *td_library_find(const struct td_library *library, const char *name);
