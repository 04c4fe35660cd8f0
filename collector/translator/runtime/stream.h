// A thread's packets and messages.
//
// Packets go into a chunk: an open message that is filled with TD_UNWRITTEN up to its limit, and
// with zeroes beyond. Translated code appends to it, and by reading a zero just ahead of its cursor
// knows to come back for a new one, which begins with a PSB.
#pragma once

#include "collector/translator/runtime/code/decode.h"
#include "collector/translator/runtime/thread.h"

// How far ahead translated code reads. The store of an address leaves zeroes up to there.
#define TD_LOOK_AHEAD 2

// This address space's number.
extern uint32_t td_space;

// Takes a slot for the calling thread. `parent_space` is as in a td_thread_message.
void td_stream_begin(struct td_guest_thread *thread, bool is_new_process, uint32_t parent_space);
// Goes on in the slot that the thread had before an exec.
void td_stream_inherit(struct td_guest_thread *thread, struct td_slot *slot, bool is_new_space);
// Gives the slot up. `ends_process` and `signal` are for telling which thread failed.
void td_stream_end(struct td_guest_thread *thread, bool ends_process, int signal);
// Publishes the packets so far, as before an exec. Writing may go on.
void td_stream_flush(struct td_guest_thread *thread);
// Unless `is_urgent`, only if it has not done so for a while.
void td_stream_update_name(struct td_guest_thread *thread, bool is_urgent);

// The message is `fixed`, followed by `rest`.
void td_stream_send(struct td_guest_thread *thread, enum td_message_kind kind, const void *fixed,
		    size_t fixed_size, const void *rest, size_t rest_size);

// Makes ready for code of `epoch` at the thread's `pc`: tracing is on, and the chunk has room.
void td_stream_resume(struct td_guest_thread *thread, uint32_t epoch);

// `branches` are under a stop bit.
void td_stream_branches(struct td_guest_thread *thread, unsigned branches);
void td_stream_target(struct td_guest_thread *thread, uint64_t target);
// The next far branch, such as a system call, turns tracing off. Returns what undoes that.
uint8_t *td_stream_disable(struct td_guest_thread *thread);
void td_stream_undo_disable(struct td_guest_thread *thread, uint8_t *mark);
// Tracing goes off just before the instruction at `address`, if it is on.
void td_stream_suspend(struct td_guest_thread *thread, uint64_t address);
// Turns tracing off at the thread's `pc`, and writes a PTW, which then needs no instruction.
void td_stream_note(struct td_guest_thread *thread, uint32_t value);
// Shows that the thread has passed a direct branch. In a loop that has no other, nothing else does.
void td_stream_mark_round(struct td_guest_thread *thread, uint64_t source, uint64_t target);
// The trace ends with the instruction at the thread's `pc`, which has faulted.
void td_stream_end_with(struct td_guest_thread *thread, const struct td_guest_instruction *last);
