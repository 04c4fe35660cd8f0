// Writes a CPU's context-switch file, as a bundle has it, from that CPU's perf records.
#pragma once

#include "base/writer.h"
#include "trace/perf/record.h"

struct td_switch_file {
	struct td_writer *out;
	// The events followed chosen tasks, so the records are PERF_RECORD_SWITCH, and the CPU's
	// packets all belong to those tasks.
	bool follows_tasks;
	uint64_t latest_ns; // 0 at first
	uint32_t tid;	    // on the CPU, or 0
};

// Takes parsed records in the order of their times, and ignores those of other types.
void td_switch_file_add(struct td_switch_file *file, const struct td_perf_record *record);
