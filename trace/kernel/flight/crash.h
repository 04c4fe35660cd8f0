// What the kernel said as it crashed. It is kept beside a flight recorder.
#pragma once

#include <stdint.h>

struct td_crash {
	char *log;   // as dmesg prints it
	char *panic; // the log's line that tells why, or NULL
	int32_t cpu; // or -1, as in a dump of a kernel that had not crashed
};

void td_crash_deinit(struct td_crash *crash);
