// Who ran when on one CPU, as the context-switch file of a bundle.
//
// A long run has more switches than memory should hold, so the older ones go to an unnamed file.
#pragma once

#include "trace/perf/switch_file.h"

// All zeroes is one without older switches.
struct td_pt_turns {
	bool has_file;
	int fd;
	uint64_t file_bytes;
	struct td_switch_file state; // at the end of the file
};

void td_pt_turns_deinit(struct td_pt_turns *turns);

// `records` are the CPU's next ones, of an event with `attr`.
TD_MUST_USE struct td_error *td_pt_turns_put_aside(struct td_pt_turns *turns,
						   const struct perf_event_attr *attr,
						   struct td_bytes records);
// Writes those that were put aside, and then `records`.
TD_MUST_USE struct td_error *td_pt_turns_write(const struct td_pt_turns *turns,
					       const struct perf_event_attr *attr,
					       struct td_bytes records, struct td_writer *out);
