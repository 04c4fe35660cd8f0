// Which of the program's memory is code, and whether it can change unseen. All of it needs the
// lock.
#pragma once

#include "collector/translator/runtime/thread.h"

enum td_area_flag {
	TD_AREA_EXECUTABLE = 1,
	TD_AREA_WRITABLE = 2, // by this mapping, or perhaps by another
	TD_AREA_SHARED = 4,
	TD_AREA_AS_IN_FILE = 8, // the recorder has that file, and it has never been writable here
	TD_AREA_KNOWN = 16,	// the recorder has been told of code in it
	TD_AREA_REUSED = 32,	// other code lay here before, so only time tells which
	TD_AREA_INSTALLED = 64, // its file is one of the system's libraries
};

// The flags at an address. They hold up to *ret_end.
unsigned td_area_at(uint64_t address, uint64_t *ret_end);
// Those that any part of a range has.
unsigned td_areas_within(uint64_t start, uint64_t end);
void td_areas_change(uint64_t start, uint64_t end, unsigned cleared, unsigned set);
