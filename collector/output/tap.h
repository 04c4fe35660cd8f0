// Notes what a program's system calls wrote to the command's stdout and stderr. It runs in the
// program's own process, around the call, so the streams stay as they are. It needs no libc.
#pragma once

#include "collector/output/log.h"

// What a backend's part in that process provides.
struct td_tap {
	struct td_output_log *log;
	bool is_32_bit;
	// Makes a call of our own. A failure is negative.
	long (*call)(long number, long a, long b, long c, long d);
	// Copies from the program's memory, and does not fault.
	bool (*peek)(uint64_t address, void *to, size_t size);
	// Sets `writer` and `tsc`.
	void (*sign)(void *thread, struct td_logged_write *write);
	void *thread;
};

// A call on its way. All zeroes is one that writes no output.
struct td_tapped_call {
	struct td_logged_write write;
	unsigned shape;
	uint64_t arguments[3];
	struct td_write_intent *intent;
};

// Takes any call, with its first three arguments.
struct td_tapped_call td_tap_begin(const struct td_tap *tap, long number,
				   const uint64_t *arguments);
// `result` is 0 for a call that was not made.
void td_tap_end(const struct td_tap *tap, const struct td_tapped_call *call, long result);
