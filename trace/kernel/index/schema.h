// The index of an ftrace recording or a kernel dump.
#pragma once

#include <stdint.h>

extern const char td_kernel_schema[];

// The index has no row for an event. It has one for each run of this many, with the places in the
// CPUs' buffers from which merging them again gives those events.
#define TD_CHUNK_EVENTS 8192

// How many events of a chunk are alike in all that a filter looks at.
struct td_event_tally {
	uint32_t cpu;
	int32_t pid;
	uint16_t type, count;
};
