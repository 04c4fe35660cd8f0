// A progress bar on standard error. It draws nothing unless that is a terminal.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct td_progress {
	const char *verb;
	uint64_t total_bytes, done_bytes;
	uint64_t started_ms, drawn_ms;
	bool is_visible;
};

// `total_bytes` may be an estimate, or 0 if it is unknown.
struct td_progress td_progress_begin(const char *verb, uint64_t total_bytes);
void td_progress_add(struct td_progress *progress, uint64_t bytes);
// Wipes the bar. Fits TD_CLEANUP.
void td_progress_end(struct td_progress *progress);
