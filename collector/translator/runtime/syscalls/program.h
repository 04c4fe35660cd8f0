// What the kernel would run for a path, and whether the translator can.
#pragma once

#include "collector/translator/runtime/system.h"

// The kernel's limits.
#define TD_SCRIPT_LINE_BYTES 256
#define TD_MAX_SCRIPT_DEPTH 5

struct td_next_program {
	int fd; // of the ELF file, or -1 if it is left to the kernel
	// Then why, if it is a program all the same; or a negated errno, if it is sure to be
	// refused.
	const char *refusal;
	long error;
	// For a script: the words that come before its path, in place of argv[0], last first.
	const char *words[2 * TD_MAX_SCRIPT_DEPTH];
	size_t word_count;
	char lines[TD_MAX_SCRIPT_DEPTH][TD_SCRIPT_LINE_BYTES + 1];
};

// `open_flags` are for the path itself. The caller closes the descriptor, which survives an exec.
void td_program_open(const char *path, int open_flags, struct td_next_program *ret);
