// Loads the large shared libraries late. With what they depend on there are some fifty, and to load
// them takes longer than all else that `record` does for a short test.
//
// The build puts a stub in the place of each of their functions (cmake/defer.cmake), so callers
// need not know. A stub's first call loads its library, and aborts if it cannot.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// Loads them now, or only those that read files: a worker could not in its sandbox, and a daemon
// should fail at its start.
TD_MUST_USE struct td_error *td_libraries_load(bool uses_network);

// Defines a stub and its struct td_deferred. The ABI leaves %r11 free for this.
#define TD_DEFER(library, name, version)                    \
	__asm__(".pushsection .rodata\n"                    \
		"1: .asciz \"" library "\"\n"               \
		"2: .asciz \"" name "\"\n"                  \
		"3: .asciz \"" version "\"\n"               \
		".section td_deferred, \"aw\"\n"            \
		".balign 8\n"                               \
		"4: .quad td_libraries_enter, 1b, 2b, 3b\n" \
		".text\n"                                   \
		".globl " name "\n"                         \
		".hidden " name "\n"                        \
		".type " name ", @function\n" name ":\n"    \
		"lea 4b(%rip), %r11\n"                      \
		"jmp *(%r11)\n"                             \
		".popsection")
