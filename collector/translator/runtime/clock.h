// Time, and the changes of code that it tells apart.
//
// A decoder picks the code for a run of packets by the timestamp before it. So each change of code
// begins an epoch, and a thread writes a new timestamp before it runs code of a later epoch than
// its own.
#pragma once

#include "collector/translator/runtime/thread.h"

// `vdso` is its address, or 0.
void td_clock_init(uint64_t vdso);
// Pages are about to go, as the vDSO's do under Valgrind. The clock does without them.
void td_clock_avoid(uint64_t start, uint64_t size);
uint64_t td_clock_now(void);

// Begins an epoch, and returns its time, which is later than any timestamp so far. It needs the
// lock.
uint64_t td_epoch_begin(void);
uint32_t td_epoch(void);

// A time for a message, later than that of any earlier one. It needs the lock.
uint64_t td_clock_next(void);

// In the child of a fork: the last that td_clock_next() gave in the parent.
uint64_t td_clock_of_fork(void);

// What to put in a TSC packet, or 0 if there are to be none.
uint64_t td_timestamp(void);
