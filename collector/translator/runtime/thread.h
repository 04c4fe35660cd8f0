// A thread of the program. In the run-time, all of its registers but the vector ones are here, and
// those are left alone.
#pragma once

#include <signal.h>

#include "collector/translator/protocol.h"
#include "collector/translator/runtime/layout.h"
#include "collector/translator/runtime/system.h"

// As instructions number them.
enum td_guest_register {
	TD_RAX,
	TD_RCX,
	TD_RDX,
	TD_RBX,
	TD_RSP,
	TD_RBP,
	TD_RSI,
	TD_RDI,
	TD_R8,
	TD_R9,
	TD_R10,
	TD_R11,
	TD_R12,
	TD_R13,
	TD_R14,
	TD_R15,
	TD_REGISTER_COUNT,
	TD_NO_REGISTER = TD_REGISTER_COUNT,
};

#define TD_FLAG_TRAP UINT64_C(0x100)
#define TD_FLAG_ALIGNMENT_CHECK UINT64_C(0x40000)
#define TD_PLAIN_FLAGS UINT64_C(0x202)
#define TD_SIGNAL_COUNT 64
#define TD_SPARE_CHUNK_BYTES 8192
// Translated code writes no more than this past a chunk's limit before it notices.
#define TD_CHUNK_SLACK_BYTES 1024

// As the kernel has it.
struct td_action {
	uint64_t handler, flags, restorer, mask;
};

// A signal on its way to the program.
struct td_signal {
	siginfo_t info;
	uint64_t mask;	    // the kernel's, when it came
	uint64_t wait_mask; // the one in force instead, if it ended a call such as sigsuspend()
	bool has_wait_mask;
	uint64_t trap_number, error_code, fault_address;
};

// See signals/ticks.c.
struct td_ticks {
	const uint8_t *mark; // the cursor when a handler last began or ended; NULL after progress
	uint64_t muted;	     // blocked in the kernel, and not by the program
	uint64_t respite_end_ns;
	unsigned streak; // of ticks that found no progress
	int watched_timer, spent_timer;
};

// The call that made a thread.
struct td_birth {
	uint64_t flags; // of clone()
	uint64_t mask;	// of signals, which are blocked until it is ready
};

// See stream.h.
struct td_output {
	struct td_slot *slot;		 // NULL if there was none to be had
	struct td_message_header *chunk; // the open one, or NULL while packets are dropped
	uint8_t *limit;
	bool is_tracing;
	uint64_t named_at; // when the slot's name was last brought up to date
};

struct td_guest_thread {
	// Translated code and assembly know these by the offsets in layout.h.
	uint64_t registers[TD_REGISTER_COUNT], flags;
	uint8_t *cursor;    // where the next packet goes, unless %r11 says so
	uint64_t spill;	    // the program's value of a register that is borrowed for a moment
	uint64_t rseq;	    // the area that it has registered, or `no_rseq`
	uint32_t site;	    // the link of its latest indirect branch
	uint32_t epoch;	    // of the code, as of its latest timestamp
	uint8_t return_top; // an offset in `returns`
	uint8_t borrowed;   // in a restartable sequence, the register in `spill`
	volatile bool has_signal;
	uint8_t outcome; // of the latest system call
	uint64_t target;
	struct td_guest_thread *self;
	uint64_t stack, saved_stack;
	// Where in translated code its latest calls return to. The first never changes, and leads
	// to a look-up. The offset is one byte, so the 32nd call wraps to it.
	uint64_t returns[33];

	uint64_t pc;
	uint64_t gs_base;	  // the program's
	uint64_t call_address;	  // of its latest system call
	uint16_t foreign_segment; // its %cs, if that is not the run-time's, as in 32-bit code; or 0
	uint32_t process, pid;
	struct td_output output;

	atomic_bool is_in_cache;
	uint32_t generation;  // of the cache, which `returns` belong to
	uint64_t spinning_at; // the branch of a loop without packets that it was last seen in
	uint64_t stepped_at;  // the latest instruction that it ran outside the cache

	struct td_action *actions; // `own_actions`, or another thread's
	stack_t alternate_stack;
	// Signals that faults raise stay unblocked in the kernel. These are those that the program
	// has blocked, and those that were sent to it meanwhile.
	uint64_t blocked_faults;
	_Atomic uint64_t held_faults;
	siginfo_t held[SIGSEGV + 1];
	struct td_signal signal; // if `has_signal`
	struct td_ticks ticks;
	bool is_stepping_out, is_stepping_natively, is_unchecked;
	bool runs_freely; // in place of a native step, up to its next system call or signal
	bool has_run_foreign_code, is_ptraced, has_strict_seccomp;

	struct td_birth birth;
	bool is_vforked; // its parent frees it
	void *temporary; // memory that an exec leaves behind in that parent
	size_t temporary_size;
	atomic_bool is_free;
	struct td_guest_thread *next;

	_Alignas(8) uint8_t no_rseq[32];
	struct td_action own_actions[TD_SIGNAL_COUNT + 1];
	uint8_t spare_chunk[TD_SPARE_CHUNK_BYTES + TD_CHUNK_SLACK_BYTES];
};

// All of the process's, free ones too. The lock guards the list.
extern struct td_guest_thread *td_threads;

// NULL without memory. But for the first, it needs the lock.
struct td_guest_thread *td_thread_new(void);
// Makes it the calling thread's: %gs points to it, and signals arrive on its stack.
void td_thread_adopt(struct td_guest_thread *thread);
// The thread whose signal stack this is.
struct td_guest_thread *td_thread_of_stack(const stack_t *stack);

// One lock guards all that threads share. A signal handler must not take it.
void td_lock(struct td_guest_thread *thread);
void td_unlock(void);
// For one that may have died with it.
void td_unlock_for(const struct td_guest_thread *thread);

// The thread holds no address in the cache from now on, but for its `returns`.
static inline void td_thread_leave_cache(struct td_guest_thread *thread)
{
	atomic_store_explicit(&thread->is_in_cache, false, memory_order_release);
}

// No return is then compressed against an earlier call.
static inline void td_thread_forget_returns(struct td_guest_thread *thread)
{
	thread->return_top = 0;
}
