// The start and the end of a command's output, in memory that its processes share with the
// recorder.
//
// A write takes the next cells, however many others write at once, and never waits. The first cells
// stay, and the rest are a ring. A writer may be killed at any instruction, and a stray write of
// the program's can change anything, so the reader checks each cell. log.c needs no libc.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TD_CELL_BYTES 64U
#define TD_HEAD_CELLS ((1U << 20) / TD_CELL_BYTES)
#define TD_TAIL_CELLS ((2U << 20) / TD_CELL_BYTES)
#define TD_MAX_INTENTS 64
#define TD_INTENT_BYTES 4096U

struct td_logged_write {
	uint64_t writer; // the backend's name for a thread, or 0
	uint64_t tsc;
	uint32_t size;
	uint32_t stream; // an enum td_output_stream
};

struct td_output_part {
	struct td_logged_write write;
	uint32_t place;	 // among the cells of the write
	uint32_t offset; // of `bytes` in the write; its size if they could not be read
	uint8_t bytes[TD_CELL_BYTES];
};

struct td_output_cell {
	_Atomic uint64_t stamp; // td_cell_stamp() of what it holds; odd while that changes
	struct td_output_part part;
};

// The start of a write that is under way. Whoever reads it may kill the writer before the call
// returns, and those are the words that matter most.
struct td_write_intent {
	_Atomic uint64_t stamp; // 0 while it is free, and odd while it is filled
	uint64_t cells_before;
	struct td_logged_write write;
	uint8_t bytes[TD_INTENT_BYTES];
};

// How a descriptor is known to lead where the command's stdout or stderr does.
struct td_stream_identity {
	bool is_wanted;
	// Any program may open /dev/null. The command's has the stream's number for F_GETSIG.
	bool is_marked;
	uint64_t device, inode;
};

// All zeroes is an empty one that wants nothing.
struct td_output_log {
	struct td_stream_identity streams[2];
	_Alignas(64) _Atomic uint64_t cells_taken;
	_Atomic uint64_t stream_bytes[4]; // ever written, by enum td_output_stream
	_Atomic uint64_t intents_made;
	struct td_write_intent intents[TD_MAX_INTENTS];
	struct td_output_cell cells[TD_HEAD_CELLS + TD_TAIL_CELLS];
};

static inline uint64_t td_cell_stamp(uint64_t number)
{
	return 2 * (number + 1);
}

static inline size_t td_cell_place(uint64_t number)
{
	return number < TD_HEAD_CELLS ? number :
					TD_HEAD_CELLS + (number - TD_HEAD_CELLS) % TD_TAIL_CELLS;
}

// Copies a part of the write's bytes. The offsets rise from call to call.
typedef bool td_write_reader(void *context, uint32_t offset, void *to, size_t size);

// What `read` fails to give is shown as a gap; all of it, if that is NULL.
void td_output_log_add(struct td_output_log *log, struct td_logged_write write,
		       td_write_reader *read, void *context);
// For bytes that are in memory.
void td_output_log_add_bytes(struct td_output_log *log, struct td_logged_write write,
			     const void *bytes);

// NULL if there is no room, or `read` fails.
struct td_write_intent *td_output_log_intend(struct td_output_log *log,
					     struct td_logged_write write, td_write_reader *read,
					     void *context);

// Comes before the write is added. Accepts NULL.
static inline void td_write_intent_end(struct td_write_intent *intent)
{
	if (intent)
		atomic_store_explicit(&intent->stamp, 0, memory_order_release);
}
