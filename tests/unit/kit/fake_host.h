// A temporary folder with the sysfs and procfs of a two-CPU Intel host, and a program for it.
#pragma once

#include "base/writer.h"
#include "tests/unit/kit/check.h"

#define FAKE_PT_TYPE 11
#define FAKE_DEVICE "sys/bus/event_source/devices/intel_pt/"
#define FAKE_STEXT 0xffffffff9a000000

// The program is a row of slots, each a `nop` and a `jmp *%rax`. A step runs one slot.
#define FAKE_SLOT_BYTES 4
#define FAKE_SLOTS 251
#define FAKE_CODE_BYTES ((uint64_t)FAKE_SLOTS * FAKE_SLOT_BYTES)

struct fake_host {
	char root[32], sys[48], proc[48];
	char program[48];
	uint64_t code_offset; // in the program's file
};

extern struct fake_host host;

// For cmocka. The folder is the working directory meanwhile.
int fake_host_setup(void **state);
int fake_host_teardown(void **state);

// Paths are relative to the folder. Writing makes the folders on the way.
TD_PRINTF(2) void fake_host_put(const char *text, const char *path_format, ...);
TD_PRINTF(1) void fake_host_remove(const char *path_format, ...);

// Shows a thread in procfs, with the program mapped at `base` unless that is 0.
void fake_host_show_thread(int pid, int tid, uint64_t base);
