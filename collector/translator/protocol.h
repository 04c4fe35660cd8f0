// The memory that the recorder shares with the run-time in every traced process.
//
// It is one System V segment: a program then holds no descriptor of ours, and cannot close one.
// Each running thread has a slot, whose ring only it writes and only the recorder reads. A thread
// may be killed at any instruction, so nothing is locked, and what is written needs no flush. A
// stray write of the program's can change anything here, so the recorder checks what it reads.
#pragma once

#include <linux/limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

#include "collector/output/log.h"
#include "collector/software/file_identity.h"

// Changes with the layout, so that a run-time from another release is refused.
#define TD_PROTOCOL_VERSION 3
#define TD_RUNTIME_FILE "tracedepot-translator"

#define TD_MAX_SLOTS 4096
#define TD_SLOT_RING_BYTES (1U << 20)
#define TD_MAX_CHUNK_BYTES (128U << 10)

// A ring holds messages. Each lies at a multiple of 8 and does not wrap. Times are nanoseconds of
// CLOCK_MONOTONIC. A space is one program's address space, numbered from 1 in the whole recording;
// its messages come from any of its threads, and their times differ and give their order.
enum td_message_kind {
	TD_MESSAGE_NONE,     // only at the head: nothing has been begun
	TD_MESSAGE_PADDING,  // to the ring's end
	TD_MESSAGE_PACKETS,  // see below
	TD_MESSAGE_THREAD,   // td_thread_message: the first in a slot
	TD_MESSAGE_EXEC,     // td_thread_message: its process goes on in a new space
	TD_MESSAGE_MAPPING,  // td_mapping_message: code from an ELF file, or from "[vdso]"
	TD_MESSAGE_UNMAP,    // td_code_message, without bytes: whatever code was there has gone
	TD_MESSAGE_CODE,     // td_code_message
	TD_MESSAGE_UNTRACED, // text with a NUL: a program that ran untraced, and why
};

struct td_message_header {
	_Atomic uint32_t kind;
	uint32_t size; // of what follows, without padding
};

// A thread's PACKETS, joined, are valid PT, and each holds whole packets: PSB, PSBEND, TSC,
// MODE.Exec, short TNT, and TIP, TIP.PGE, TIP.PGD and FUP with 0, 2, 4 or 6 bytes of address. To be
// cheap to write they are loose: most TNTs are not full, and most addresses are not compressed.
//
// A PACKETS at the head is open. It has no size yet, and reaches to the first of these two bytes
// that stands where a packet would. A packet's first byte is written last. So a reader finds the
// end, then copies, and then checks that the head has not moved.
#define TD_UNWRITTEN 0xff
#define TD_UNWRITTEN_PAST_LIMIT 0x00

struct td_thread_message {
	uint64_t tsc;
	uint32_t pid, tid; // in its own pid namespace, so they may clash with others
	uint32_t process;  // numbered from 1 in the whole recording
	uint32_t space;
	// After a fork: the space begins with the files that this one had mapped at `tsc`, and
	// without its CODE. Otherwise 0. Processes share a space after vfork, until an exec.
	uint32_t parent_space;
};

struct td_mapping_message {
	uint64_t tsc;
	uint32_t space;
	// It replaces other code, and holds from `tsc`. Otherwise it holds from the space's start:
	// a thread may run it with no newer timestamp.
	bool is_replacement;
	uint64_t address, length, file_offset;
	struct td_file_identity file;
	char path[];
};

// Instructions that are about to run, and that may be in no file or differ from the file's. They
// are whole, and in a straight line. Every thread has a PSB with a time from `tsc` on before it
// runs them, and does not run other bytes at these addresses afterwards until there is a later
// message.
struct td_code_message {
	uint64_t tsc;
	uint32_t space;
	uint64_t address, length;
	uint8_t bytes[];
};

// For the recorder to copy a process's memory, its threads pause. The recorder sets ASKED and sends
// a thread the request below. That fills in `paused`, sets PAUSED, and waits on the word as a futex
// until the recorder sets NONE. A thread that is about to die of a signal sets CRASHED unasked, and
// adds one to `crashes`. The others of its process then pause for good.
enum td_pause_state { TD_PAUSE_NONE, TD_PAUSE_ASKED, TD_PAUSE_PAUSED, TD_PAUSE_CRASHED };

// The run-time always handles this signal, and never lets the program block it.
#define TD_PAUSE_SIGNAL SIGFPE
#define TD_PAUSE_VALUE 0x54445041

static inline siginfo_t td_pause_request(void)
{
	siginfo_t info = { .si_signo = TD_PAUSE_SIGNAL, .si_code = SI_QUEUE };
	info.si_value.sival_int = TD_PAUSE_VALUE;
	return info;
}

#define TD_MAX_AUXILIARY_WORDS 96

// As the program would have them.
struct td_paused_thread {
	struct user_regs_struct registers;
	uint64_t vectors_at; // the address of a signal frame's XSAVE area
	siginfo_t signal;    // if it has crashed
	uint64_t auxiliary[TD_MAX_AUXILIARY_WORDS];
};

// A thread takes a free slot. The recorder frees it, with `head`, `tail` and the ring's first
// header and all else before `next_program` zeroed, once it has read all of it and the thread has
// ended or died.
enum td_slot_state { TD_SLOT_FREE, TD_SLOT_TAKEN, TD_SLOT_ENDED };

struct td_slot {
	_Alignas(64) _Atomic uint32_t state;
	// By which the recorder can ask whether it is alive. 0 while that is unknown, and for good
	// in another pid namespace. The tid is set last, and changes if it was not the leader at an
	// exec.
	_Atomic uint32_t pid, tid;
	char name[16];
	int fatal_signal;    // it ended the process, and this thread took it
	uint64_t ending_tsc; // when this thread ended its process, by that signal or by exiting
	// The recorder sets this to have the rest of the thread's packets dropped.
	atomic_bool is_stopped;
	_Atomic uint32_t pause;
	struct td_paused_thread paused;

	// Bytes ever written and read, modulo 2^32. A thread that lacks room sets `is_waiting` and
	// waits on `tail`, as a futex.
	_Alignas(64) _Atomic uint32_t head;
	_Alignas(64) _Atomic uint32_t tail;
	atomic_bool is_waiting;

	// From the run-time before an exec to the one after it.
	struct {
		uint32_t process;
		uint32_t space; // if nothing has run in it yet, or 0
		char path[PATH_MAX];
	} next_program;
	char program[PATH_MAX]; // of a process's first thread: what /proc/PID/exe is to name

	_Alignas(4096) uint8_t ring[TD_SLOT_RING_BYTES];
};

struct td_translator_shared {
	// The recorder sets these before it starts the command.
	uint32_t version;
	uint32_t slot_count;
	uint32_t
		chunk_bytes; // of loose packets from one PSB to the next: 256 to TD_MAX_CHUNK_BYTES
	bool has_time;	     // without it, only a process whose code has changed has timestamps
	bool keeps_memory;
	uint64_t schedule_seed; // 0 leaves the threads' schedule alone
	uint64_t clock_offset;	// of __vdso_clock_gettime in the vDSO, or 0
	uint64_t pid_namespace; // the inode of the recorder's /proc/self/ns/pid
	char runtime_folder[PATH_MAX - 256], zydis_path[PATH_MAX];
	char command_path[PATH_MAX];
	// A robust, process-shared pthread_mutex_t that a thread of the recorder holds throughout.
	// By its first word the run-time tells that the recorder has died.
	_Alignas(8) _Atomic uint32_t recorder_mutex[16];

	atomic_bool is_closed; // all packets are dropped from now on, and new programs run untraced
	_Atomic uint32_t slots_used; // no slot from here on has ever been taken
	_Atomic uint32_t untraced_threads, last_process, last_space;
	_Atomic uint32_t crashes; // a futex
	// A thread that wants its ring read adds one to `doorbell` and, if there are `sleepers`,
	// wakes one of them, as a futex. It does so for each eighth of its ring, for a MAPPING, at
	// its end, and when it finds no free slot.
	_Alignas(64) _Atomic uint32_t doorbell, sleepers;

	struct td_output_log output;
	struct td_slot slots[];
};

// A thread's name in that log. Its tid alone may be another's too, in another pid namespace.
static inline uint64_t td_writer_of(uint32_t process, uint32_t slot, uint32_t tid)
{
	return ((uint64_t)process * TD_MAX_SLOTS + slot) << 22 | tid;
}

// The run-time must leave a program's arguments, environment and descriptors as they are. So it is
// told where to begin by the path that it is started by, which has a "/." or "//" for each bit.
struct td_runtime_start {
	uint32_t segment;
	uint32_t slot; // of the thread that called exec, or one of those below
	uint32_t fd;   // of the ELF file to run
};

#define TD_START_COMMAND UINT32_MAX // run `command_path` with the given arguments
#define TD_START_PROBE \
	(UINT32_MAX - 1) // exit with 0 if it can work here; else print why, and with 1
#define TD_START_BITS (8 * sizeof(struct td_runtime_start))

// `ret` has room for PATH_MAX bytes.
static inline void td_runtime_path(const struct td_translator_shared *shared,
				   struct td_runtime_start start, char *ret)
{
	for (unsigned i = 0; i + 1 < sizeof(shared->runtime_folder) && shared->runtime_folder[i];
	     i++)
		*ret++ = shared->runtime_folder[i];
	for (unsigned bit = 0; bit < TD_START_BITS; bit++) {
		*ret++ = '/';
		*ret++ = ((const uint8_t *)&start)[bit / 8] >> bit % 8 & 1 ? '.' : '/';
	}
	__builtin_memcpy(ret, "/" TD_RUNTIME_FILE, sizeof("/" TD_RUNTIME_FILE));
}
