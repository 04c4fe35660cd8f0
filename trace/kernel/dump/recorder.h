// What a dump tells of the time before the crash.
//
// Both need td_dump_load(). What cannot be read is left out, and becomes a warning of the dump.
#pragma once

#include "trace/kernel/dump/dump.h"
#include "trace/kernel/flight/crash.h"
#include "trace/kernel/flight/flight.h"

// Fills an empty flight, which has the top instance at least. `dump` must outlive it. Release it
// even after a failure.
TD_MUST_USE struct td_error *td_dump_read_flight(struct td_dump *dump, struct td_flight *flight);

// Release it even after a failure.
TD_MUST_USE struct td_error *td_dump_read_crash(struct td_dump *dump, struct td_crash *crash);
