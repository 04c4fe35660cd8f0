// Reads the goroutines out of a Go process's memory.
#pragma once

#include "trace/kernel/layers/go/sites.h"
#include "trace/kernel/layers/machine.h"

struct td_go_process {
	const struct td_machine_process *process; // only `pid` and the threads are used
	const struct td_go_program *program;
	const struct td_elf *executable; // or NULL; has the constants that memory may lack
	const char *module;		 // the executable's base name
	uint64_t bias;			 // a run-time address, less the file's own
	struct td_error *(*read)(void *context, uint64_t address, void *data, size_t size);
	void *context;
};

// Writes a row for each goroutine that is alive, by id.
TD_MUST_USE struct td_error *td_go_write_goroutines(const struct td_go_process *process,
						    struct td_layer_writer *writer);
