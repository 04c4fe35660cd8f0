// A strand's path through the code that is compared: moves into and out of functions, and between
// two moves a leg, which lists the parts that ran. What is left out shows in neither.
#pragma once

#include "trace/compare/detour.h"

// A path ends after this many instructions, which bounds the work of a request.
#define TD_DIFF_MAX_INSTRUCTIONS 1000000000
#define TD_MAX_LEG_VISITS (1 << 18)

enum td_move_kind {
	TD_MOVE_CALL,	  // a tail call too
	TD_MOVE_CALLBACK, // a call from code that is left out
	TD_MOVE_HANDLER,
	TD_MOVE_RETURN,
	TD_MOVE_FULL, // no move, but the leg has no more room
	// After these two, no call is open.
	TD_MOVE_GAP, // or a thread's switch of stacks
	TD_MOVE_END,
};

struct td_move {
	enum td_move_kind kind;
	uint64_t key;	     // of the function that is entered
	struct td_spot from; // the latest instruction of the call that made it; else as `to`
	struct td_spot to;
	size_t depth; // open calls before it
};

enum { TD_NOT_TAKEN = 1, TD_TAKEN };

struct td_visit {
	struct td_spot spot; // of the part's last instruction
	// Of a choice: TD_NOT_TAKEN or TD_TAKEN, or for an indirect jump a site; 0 if unknown.
	uint64_t outcome;
	uint32_t part;
};

struct td_path_call {
	int64_t level;	   // in the stack
	uint64_t resume;   // of its frame
	uint64_t function; // a key
	struct td_spot latest;
	bool has_left;	 // by a tail call of code that is left out
	bool is_inlined; // in the other build, so it makes no move when it returns
};

// Set the first two members, and leave the rest zero.
struct td_path {
	struct td_diff_parts *parts;
	bool walks_all; // it passes no detour
	struct td_strand strand;
	struct td_move move;	     // the latest
	TD_VEC(struct td_visit) leg; // it grows until its user empties it
	bool has_moved;
	bool has_start;	   // it began where its thread or goroutine did
	bool is_cut_short; // by TD_DIFF_MAX_INSTRUCTIONS

	struct td_strand_reader reader;
	struct td_stack stack;
	struct td_detours detours;
	uint64_t era;
	bool is_past_gap, is_muted;
	TD_VEC(struct td_path_call) calls;
	size_t suspended;	    // calls whose goroutine has not been in them since a switch
	struct td_cursor_item item; // the block whose moves are being made
	struct td_diff_block block;
	uint32_t part;	  // the next of that block
	uint32_t chooser; // the block before, if the leg ends with its choice
};

// Begins with the block that holds the strand's start, and makes the first move. It may start
// again.
TD_MUST_USE struct td_error *td_path_start(struct td_path *path, const struct td_strand *strand);
// The same, for another instruction of its strand.
TD_MUST_USE struct td_error *td_path_start_at(struct td_path *path, const struct td_strand *strand,
					      struct td_spot spot);
TD_MUST_USE struct td_error *td_path_next(struct td_path *path);
// Goes on until fewer than `depth` calls are open, or to a gap, and adds nothing to the leg.
TD_MUST_USE struct td_error *td_path_leave(struct td_path *path, size_t depth);
void td_path_deinit(struct td_path *path);

// Stands for a call that was made before the path's latest move.
#define TD_EARLIER_CALL UINT64_MAX

// Where a compared function returns into a frame, or into left-out code that the frame has called.
struct td_landing {
	uint64_t start; // from this index on, the frame is open and of one function
	uint64_t call;	// the index of the call that returns
	uint64_t index; // of the block that it returns to
	size_t depth;	// of the frame in the path's stack, from 1
	uint32_t block;
	uint32_t first_frame, frame_count; // of that left-out code, in a list
};

// A TD_VEC.
struct td_landing_frames {
	struct td_frame *items;
	size_t count, capacity;
};

// Whether its top frame makes no more moves before it calls or is left. Never for a goroutine.
bool td_path_is_settled(const struct td_path *path);
// The parts of the landing's block must be known.
bool td_path_can_hop(const struct td_path *path, const struct td_landing *landing);
// Makes the return its latest move, without reading what lies before that.
TD_MUST_USE struct td_error *td_path_hop(struct td_path *path, const struct td_landing *landing,
					 const struct td_landing_frames *frames);

// It reads no instruction from this index on.
static inline uint64_t td_path_limit(const struct td_path *path)
{
	const struct td_strand_reader *reader = &path->reader;
	return TD_MIN(reader->end,
		      reader->cursor.index + TD_DIFF_MAX_INSTRUCTIONS - reader->instructions);
}

static inline const struct td_diff_part *td_path_part(const struct td_path *path, size_t visit)
{
	return &path->parts->list.items[path->leg.items[visit].part];
}

// The condition that held at a conditional jump, or 0.
static inline unsigned td_path_held(const struct td_path *path, size_t visit)
{
	unsigned condition = td_path_part(path, visit)->condition;
	uint64_t outcome = path->leg.items[visit].outcome;
	return condition && outcome ? condition ^ (outcome == TD_NOT_TAKEN) : 0;
}

static inline bool td_move_enters(const struct td_move *move)
{
	return move->kind <= TD_MOVE_HANDLER;
}
