// Notes what a program's system calls wrote to the command's stdout and stderr. It runs in the
// program's own process, after the call, so the streams stay as they are. It needs no libc.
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

// Takes any call that has returned, with its first three arguments.
void td_tap_call(const struct td_tap *tap, long number, const uint64_t *arguments, long result);
