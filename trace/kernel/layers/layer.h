// "Thread" means something different at each level of a machine. A layer is one such level: it
// reads a dump, builds on what the layers below found, and writes one row for each of its threads.
//
// To add one, define a td_layer in a file of its own, and list it in layers.c.
#pragma once

#include "trace/kernel/layers/layer_writer.h"
#include "trace/kernel/layers/machine.h"

struct td_layer {
	const char *name;
	// Is not read if this one is unavailable. NULL if it can do without.
	const struct td_layer *needs;
	// An error makes the layer unavailable, and is shown as the reason; only a lack of memory
	// or disk fails the index. What spoils just some rows goes to td_layer_writer_note().
	struct td_error *(*read)(struct td_machine *machine, struct td_layer_writer *writer);
};

extern const struct td_layer td_cpus_layer, td_tasks_layer, td_processes_layer, td_goroutines_layer;
