// A task's kernel stack: by the ORC tables, and by frame pointers where there are none.
#pragma once

#include "trace/kernel/layers/layer_writer.h"
#include "trace/kernel/layers/machine.h"

struct td_unwinding {
	uint64_t task; // the address of its task_struct
	// Those of its CPU, or NULL for a task that has been switched out.
	const struct td_registers *registers;
	// The result: what was saved when user code entered the kernel.
	bool has_user_registers;
	struct td_registers user_registers;
};

// Writes frames to the writer's row. A failure says why the last is not the outermost.
TD_MUST_USE struct td_error *td_unwind(struct td_orc *orc, struct td_unwinding *stack,
				       struct td_layer_writer *writer);
