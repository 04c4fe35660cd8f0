// Notes which file the code that runs comes from, and for how long. Thread-safe.
#pragma once

#include <stdint.h>

void td_maps_init(void);

// Code at this address is about to run.
void td_maps_cover(uint64_t address);

// Whatever was in this range is going.
void td_maps_remove(uint64_t address, uint64_t length);
