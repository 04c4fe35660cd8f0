// Writes a CPU's context-switch file, as a bundle has it, from that CPU's perf records.
#pragma once

#include "base/writer.h"
#include "trace/perf/record.h"

struct td_switch_file {
	struct td_writer *out;
	// Packets may come before a task's switch is recorded: the PT events followed chosen tasks,
	// or traced the kernel.
	bool follows_tasks;
	uint64_t latest_ns; // 0 at first
	uint32_t tid;	    // on the CPU, or 0
};

// Takes parsed records in the order of their times, and ignores those of other types.
void td_switch_file_add(struct td_switch_file *file, const struct td_perf_record *record);
