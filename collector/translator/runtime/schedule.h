// Varies the threads' schedule, if the recorder has given a seed, so that races show.
//
// Once a process has a second thread, the seed picks some of the instructions that may touch shared
// memory. A fragment ends after each, with a link that leads to the run-time for its first passes.
// On some of those the thread sleeps. Then the link is joined as any other, and costs no more.
#pragma once

#include "collector/translator/runtime/code/cache.h"
#include "collector/translator/runtime/code/decode.h"

// The process is about to have another thread. It needs the lock.
void td_schedule_begin(void);
bool td_schedule_varies(void);
// A new thread waits for others to be made, or a short one would end before the next began.
void td_schedule_await_beat(void);

// Whether threads are to pause after this instruction. It was decoded with its operands.
bool td_schedule_picks(const struct td_guest_instruction *instruction);
// Makes `link` the way on from such an instruction.
void td_schedule_mark(struct td_link *link);

// For a link that has `passes_left`. Afterwards the thread may have left the cache.
void td_schedule_pass(struct td_guest_thread *thread, struct td_link *link);
