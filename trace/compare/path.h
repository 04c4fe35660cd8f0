// A thread's path through the code that is compared, as a series of moves. Two runs that take the
// same branches make the same moves, whatever happens in the code that is left out.
#pragma once

#include "trace/compare/code.h"
#include "trace/index/stack/stack.h"
#include "trace/replay/cursor.h"

// A path ends after this many instructions, which bounds the work of a request.
#define TD_DIFF_MAX_INSTRUCTIONS 1000000000

enum td_move_kind {
	TD_MOVE_STEP, // to the target of a branch, or to another line
	TD_MOVE_CALL,
	TD_MOVE_CALLBACK, // a call from code that is left out
	TD_MOVE_HANDLER,
	TD_MOVE_RETURN,
	// After these two, no call is open.
	TD_MOVE_GAP, // or a switch of stacks
	TD_MOVE_END,
};

struct td_move {
	enum td_move_kind kind;
	uint64_t key;
	uint64_t from; // the latest instruction of the call that made it; else as `to`
	uint64_t to;
	size_t depth; // open calls before it
};

// A call of code that is compared. It lasts through tail calls.
struct td_path_call {
	int64_t level;	 // in the stack
	uint64_t resume; // of its frame
	uint64_t latest; // instruction
	uint64_t key;	 // of that instruction
	bool runs_on;	 // the latest block was cut, as by an interrupt, and took no branch
};

// Set `code` and `thread`, and leave the rest zero.
struct td_path {
	struct td_diff_code *code;
	struct td_replay_thread thread;
	struct td_move move; // the latest
	bool is_cut_short;   // by TD_DIFF_MAX_INSTRUCTIONS

	struct td_cursor cursor;
	struct td_stack stack;
	uint64_t stop, era;
	TD_VEC(struct td_path_call) calls;
	bool has_moved;
	struct td_cursor_item item; // the block whose moves are being made
	struct td_diff_block block;
	uint32_t part; // the next of that block
};

// Begins with the block that holds `index`, and makes the first move.
TD_MUST_USE struct td_error *td_path_start(struct td_path *path, uint64_t index);
TD_MUST_USE struct td_error *td_path_next(struct td_path *path);
// Goes on to the first move that is made with fewer than `depth` calls open, or to a gap.
TD_MUST_USE struct td_error *td_path_leave(struct td_path *path, size_t depth);
void td_path_deinit(struct td_path *path);
