// The memory that the recorder shares with the plugin in every traced process.
//
// It is one System V segment: a command then inherits no descriptor, and cannot close one. A writer
// may be killed at any instruction, so nothing here is locked, and what is published is whole.
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/output/log.h"
#include "collector/software/file_identity.h"

// Changes with the layout, so that a plugin from another release is refused.
#define TD_SHARED_VERSION 2

#define TD_MAX_RINGS 16384
#define TD_NOTES_BYTES (64u << 20)
// A writer may have touched this many bytes past the head that it has published.
#define TD_RING_SLACK_BYTES 128

// A position says how to end a thread's packets so that its current instruction is the last.
enum td_ring_ending {
	TD_RING_ENDING_NONE,   // tracing is off
	TD_RING_ENDING_BEFORE, // stop at the position's address, where the instruction leads
	TD_RING_ENDING_BRANCH, // a near branch, whose target is not known yet
	TD_RING_ENDING_FAR,
};

#define TD_ADDRESS_BITS 48

static inline uint64_t td_position(enum td_ring_ending ending, unsigned length, uint64_t address)
{
	return (uint64_t)ending << 56 | (uint64_t)length << TD_ADDRESS_BITS | address;
}

static inline enum td_ring_ending td_position_ending(uint64_t position)
{
	return (enum td_ring_ending)(position >> 56);
}

static inline unsigned td_position_length(uint64_t position)
{
	return (uint8_t)(position >> TD_ADDRESS_BITS);
}

static inline uint64_t td_position_address(uint64_t position)
{
	return position & ((UINT64_C(1) << TD_ADDRESS_BITS) - 1);
}

// The two words must agree, so they move in one 16-byte access.
union td_ring_progress {
	struct {
		// The bytes ever written, shifted left by 8; below them, the branches that do not
		// fill a TNT packet yet, under a stop bit.
		uint64_t cursor;
		uint64_t position;
	};
	uint64_t both __attribute__((vector_size(16)));
};

struct td_ring {
	_Alignas(64) volatile union td_ring_progress progress;
	_Atomic uint32_t tid; // set last
	uint32_t pid;
	char name[16];
	bool is_32_bit, has_exited;
	int fatal_signal;    // it ended the process, and this thread took it
	uint64_t ending_tsc; // when this thread ended its process, by that signal or by exiting
};

enum td_note_kind {
	TD_NOTE_MAPPING = 1, // the text is the file's path
	TD_NOTE_EXEC,
	TD_NOTE_UNTRACED, // the text names a program that ran outside the emulator, and why
	TD_NOTE_WITHDRAWN,
};

struct td_note {
	_Atomic uint32_t size; // with the text and padding; storing it claims the space
	_Atomic uint32_t kind; // set last
	uint64_t pid, tsc;
	uint64_t address, length, file_offset, until_tsc;
	struct td_file_identity file;
	char text[];
};

// Where the emulator is installed. A missing qemu-i386 is empty.
struct td_emulator_paths {
	char qemu_64[PATH_MAX], qemu_32[PATH_MAX], plugin_folder[PATH_MAX];
};

struct td_shared {
	struct td_emulator_paths paths;
	uint64_t ring_bytes; // a power of two
	uint64_t psb_period_bytes;
	uint32_t ring_count;
	bool tsc;
	atomic_bool is_closed;	     // to new threads and programs
	atomic_bool lost_notes;	     // for lack of room
	_Atomic uint32_t rings_used; // goes on counting past `ring_count`
	struct td_ring rings[TD_MAX_RINGS];
	struct td_output_log output;
	_Alignas(8) uint8_t notes[TD_NOTES_BYTES];
	_Alignas(4096) uint8_t data[]; // of each ring in turn
};
