// Where things lie. Assembly includes this too.
#pragma once

// All of the run-time's code lies below 2 GiB, so that 32 bits name any of it. That is above a
// program that is not position-independent, and memory that the sanitizers leave to the program.
#define TD_HOT_START 0x64000000	 // translated code
#define TD_COLD_START 0x6c000000 // its ways out to the run-time
#define TD_FRAGMENTS_START 0x6f000000
#define TD_DATA_START 0x72000000
#define TD_CACHE_END 0x7e000000 // the run-time itself follows
#define TD_RUNTIME_END 0x7f000000

// Offsets in struct td_guest_thread, which %gs points to.
#define TD_AT_REGISTER(number) (8 * (number))
#define TD_AT_FLAGS 128
#define TD_AT_CURSOR 136
#define TD_AT_SPILL 144
#define TD_AT_RSEQ 152
#define TD_AT_SITE 160
#define TD_AT_EPOCH 164
#define TD_AT_RETURN_TOP 168
#define TD_AT_BORROWED 169
#define TD_AT_HAS_SIGNAL 170
#define TD_AT_OUTCOME 171
#define TD_AT_TARGET 176
#define TD_AT_SELF 184
#define TD_AT_STACK 192
#define TD_AT_SAVED_STACK 200
#define TD_AT_RETURNS 208

// What became of a system call that was made for the program.
#define TD_CALL_MADE 0
#define TD_CALL_NOT_MADE 1 // a signal came first
#define TD_CALL_RESTARTS 2 // after a handler

// In place of a link: an indirect branch has found no translation.
#define TD_MISSED 1
