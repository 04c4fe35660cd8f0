// What the kernel would run for a path. QEMU's plugin uses this too.
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/vec.h"

// It owns the strings.
struct td_words {
	TD_VEC(char *) list;
};

TD_MUST_USE TD_PRINTF(2) struct td_error *td_words_add(struct td_words *words, const char *format,
						       ...);
void td_words_deinit(struct td_words *words);

struct td_program {
	char path[PATH_MAX]; // of the ELF file; absolute
	bool is_32_bit;
	bool changes_ids;	// it is set-user-ID or set-group-ID, to another
	bool has_shadow_memory; // of an address, memory or thread sanitizer
	// Empty but for a script: what takes the place of argv[0], last word first.
	struct td_words script_words;
};

// A relative path starts at `directory` or, if that is NULL, at the current one. An error calls
// the file "it". Call td_program_deinit() even after a failure.
TD_MUST_USE struct td_error *td_program_find(struct td_program *program, const char *directory,
					     const char *path);
void td_program_deinit(struct td_program *program);
