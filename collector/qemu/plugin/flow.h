// Turns the blocks that the calling thread enters into PT packets in its ring.
#pragma once

#include "collector/qemu/shared.h"

// QEMU's callbacks: before a block, and before an instruction that moves the position.
void td_flow_enter(unsigned cpu, void *block);
void td_flow_advance(unsigned cpu, void *position);

// The thread makes a system call, which turns tracing off until its next block.
void td_flow_leave(bool is_signal_return);

// The thread's ring, or NULL if it has none.
struct td_ring *td_flow_ring(void);
void td_flow_update_name(void);

// In the child of a fork, whose ring is still its parent's.
void td_flow_reset(void);
