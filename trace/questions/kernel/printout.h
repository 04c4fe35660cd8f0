// A `trace` file that is being written.
#pragma once

#include "trace/kernel/query/selection.h"
#include "trace/kernel/text/printer.h"

// Calls that nest deeper always name their function when they end, as in the kernel.
#define TD_GRAPH_DEPTH 50

struct td_printout_cpu {
	bool has_started;
	bool has_task;
	bool is_exit_folded; // into the line of its entry
	int32_t pid;
	int depth;
	uint64_t entered[TD_GRAPH_DEPTH]; // the open functions whose entry was shown
};

struct td_printout {
	struct td_printer *printer;
	struct td_selection *selection;
	struct td_writer *out;
	bool is_graph;
	bool is_in_ns;
	bool marks_starts; // of the buffers, as the kernel does after an overrun
	int cpu_digits;
	uint64_t overruns;
	uint64_t irq_entry_start, irq_entry_end; // the code through which interrupts come in
	TD_VEC(struct td_printout_cpu) cpus;
	struct td_map cpu_by_id;
};

// Writes a header, and at most `count` events from where the selection stands.
TD_MUST_USE struct td_error *td_printer_list(struct td_printer *printer,
					     struct td_selection *selection, uint64_t count,
					     struct td_writer *out);

// The task, CPU, flags and time that precede an event, and the header above them.
void td_write_context_header(const struct td_printout *printout);
void td_write_context(const struct td_printout *printout, const struct td_printable *entry);

void td_write_graph_header(const struct td_printout *printout);
// Sets `*ret_written`, unless a graph shows such an entry as an ordinary line.
TD_MUST_USE struct td_error *td_write_graph_lines(struct td_printout *printout,
						  struct td_printout_cpu *cpu,
						  const struct td_printable *entry,
						  bool *ret_written);
