// Go's values in a process's memory. Like a writer, a reader remembers its first failure; after
// one, reads give 0.
#pragma once

#include "trace/kernel/layers/go/runtime.h"

struct td_go_reader {
	const struct td_go_process *process;
	struct td_error *error;
};

// `size` is 8 at most.
uint64_t td_go_read(struct td_go_reader *reader, uint64_t address, size_t size);

static inline uint64_t td_go_word(struct td_go_reader *reader, uint64_t address)
{
	return td_go_read(reader, address, sizeof(uint64_t));
}

#define TD_GO_MAX_NAMES 256
#define TD_GO_MAX_NAME_BYTES 64

struct td_go_names {
	char text[TD_GO_MAX_NAMES][TD_GO_MAX_NAME_BYTES]; // empty where there is none
};

// Reads an array of constant strings. What memory lacks comes from the executable.
TD_MUST_USE struct td_error *td_go_read_names(const struct td_go_process *process,
					      struct td_go_variable array, struct td_go_names *ret);

// Fails if the executable is not the one that the process ran.
TD_MUST_USE struct td_error *td_go_check_executable(const struct td_go_process *process);
