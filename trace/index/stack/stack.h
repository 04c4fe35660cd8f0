// Follows one thread's call stack from its branches alone. The indexer runs it over the whole
// thread, and a query runs it again from a checkpoint, so both see the same frames.
//
// The top frame is always of the function that runs: a jump into another function replaces it, or
// unwinds to a frame of that function. When the stack is lost, at a gap or at a switch to another
// stack, all frames close and a new era begins. A return from an era's outermost frame reveals a
// caller, which counts as having been there since the era began.
#pragma once

#include "trace/index/stack/shortcuts.h"
#include "trace/pt/flow.h"

// Past this, the stack is taken as lost.
#define TD_MAX_STACK_DEPTH (1 << 20)

// How a level of the stack came about. A tail call keeps it.
enum td_frame_kind {
	TD_FRAME_OUTERMOST, // as far as was known
	TD_FRAME_CALL,
	TD_FRAME_FAR_CALL, // such as a system call into a traced kernel
	TD_FRAME_HANDLER,  // of a signal or an interrupt
	TD_FRAME_RESTORER, // what a signal's handler returned to
	TD_FRAME_ERA,	   // no frame, but a report that stands one level below all those of an era
};

struct td_frame {
	uint64_t start;	  // the index of its first instruction
	uint64_t resume;  // the address at which its caller goes on
	uint64_t landing; // where a longjmp to it would arrive, or 0
	uint32_t function;
	// Blocks, or TD_NO_BLOCK. Only their last instructions count.
	uint32_t site;	      // where its caller stood
	uint32_t revealed_at; // where it stood itself from the era's start, if a return revealed it
	uint32_t context;     // in the profile
	uint8_t kind;
	// It began with a call, a signal or a jump to the function's entry. For an era: its
	// outermost frame truly has no caller.
	bool entered;
};

// A frame that has closed.
struct td_closed_frame {
	struct td_frame frame;
	uint64_t end;
	int64_t level; // rises by one with each call
};

// Why the next block may not follow from the last one.
enum td_pause {
	TD_PAUSE_NONE,
	TD_PAUSE_DISABLED,
	TD_PAUSE_SUSPENDED,
	TD_PAUSE_INTERRUPTED,
	TD_PAUSE_GAP,
};

// Set the members down to `context`, and leave the rest zero.
struct td_stack {
	struct td_blocks *blocks;
	uint32_t thread;
	struct td_profile *profile;	// or NULL
	struct td_shortcuts *shortcuts; // of that profile, or NULL
	// A frame is reported as it closes, if it began before an index or is at least so long.
	uint64_t report_before, report_length;
	struct td_error *(*report)(struct td_stack *stack, const struct td_closed_frame *call);
	void *context;

	TD_VEC(struct td_frame) frames;
	int64_t floor; // the level of the first
	uint64_t era_start;
	bool is_complete;
	bool made_local_call; // the latest transfer was a call within a function, as in a retpoline
	enum td_pause pause;
	uint64_t pause_address; // the instruction that was to run next
	uint32_t last_block;
	uint64_t counted; // the profile has the instructions before this index
};

enum td_pause td_pause_of(const struct td_mark *mark);
// Accepts TD_PAUSE_NONE.
void td_stack_pause(struct td_stack *stack, enum td_pause pause, uint64_t address);

// Takes the next block, whose first instruction is at `index`.
TD_MUST_USE struct td_error *td_stack_step(struct td_stack *stack, uint64_t index, uint32_t block);

// The same for many blocks, of which only the first and the transfers are given. The first of
// `transfers` stands for the first block. Only a stack with shortcuts takes nests.
TD_MUST_USE struct td_error *td_stack_run(struct td_stack *stack, uint64_t index,
					  const struct td_transfer *transfers, size_t count,
					  uint32_t last_block);

// Closes all frames at `index`.
TD_MUST_USE struct td_error *td_stack_finish(struct td_stack *stack, uint64_t index);
void td_stack_deinit(struct td_stack *stack);
