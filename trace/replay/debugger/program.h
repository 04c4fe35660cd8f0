// The files of a debuggee's program, and where they lay.
#pragma once

#include "trace/replay/debugger/debuggee.h"

enum td_loaded_as { TD_USED_AS_PROGRAM, TD_USED_AS_LOADER, TD_USED_AS_LIBRARY };

struct td_loaded_module {
	uint32_t module;
	enum td_loaded_as use;
	uint64_t bias;	     // a run-time address, less the file's own
	uint64_t start, end; // of its code, at run time
};

// A TD_VEC.
struct td_loaded_modules {
	struct td_loaded_module *items;
	size_t count, capacity;
};

// Appends all that the program ever had, itself first. Of two that lay at the same addresses, it
// takes the one that was there at the moment.
TD_MUST_USE struct td_error *td_program_list(const struct td_debuggee *debuggee,
					     struct td_loaded_modules *modules);

// How far below a thread's pointer the program's own thread-local variables begin.
uint64_t td_program_local_bytes(const struct td_trace *trace, uint32_t module);

// What the debug information of a module expects to find around it. Strings last for the call.
struct td_build_visitor {
	// A folder in which a unit was compiled. May repeat.
	struct td_error *(*folder)(void *context, const char *path);
	// A supplement with split DWARF: a .dwo file of that name or, without one, a package.
	struct td_error *(*split)(void *context, const char *name, const char *key);
	void *context;
};

TD_MUST_USE struct td_error *td_program_visit_build(struct td_trace *trace, uint32_t module,
						    const struct td_build_visitor *visitor);

// The code map as a thread saw it at `index`.
TD_MUST_USE struct td_error *td_thread_image(const struct td_replay_thread *thread, uint64_t index,
					     struct td_image *ret);

// Reads code and constants, up to the first byte that is neither.
TD_MUST_USE struct td_error *td_program_read(const struct td_replay_thread *thread, uint64_t index,
					     uint64_t address, uint8_t *buffer, size_t size,
					     size_t *ret_size);
