// The arguments of a function that is on the stack at the end of a thread.
#pragma once

#include "trace/replay/values/unwind.h"

struct td_argument {
	const char *name; // lives as long as the td_debug_info
	char *value;	  // NULL if it is not known
};

// In the order of their declaration. All zeroes is none.
struct td_argument_list {
	TD_VEC(struct td_argument) list;
};

void td_argument_list_deinit(struct td_argument_list *arguments);

struct td_live_call {
	struct td_debug_info *info;
	const struct td_kept_memory *memory;
	const struct td_replay_thread *thread;
	const struct td_live_frame *frame;
	const struct td_live_frame *outermost; // of the array that it is in
	struct td_scopes scopes;	       // at its address
};

// Fills in `scopes`, which stay empty without debug information. Close it even after a failure.
TD_MUST_USE struct td_error *td_live_call_open(struct td_live_call *call);
void td_live_call_close(struct td_live_call *call);

// Appends those of one of the scopes' functions.
TD_MUST_USE struct td_error *td_live_call_arguments(struct td_live_call *call, Dwarf_Die *function,
						    struct td_argument_list *arguments);
