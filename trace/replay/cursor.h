// Walks a thread either way, block by block and mark by mark, and decodes only what it reaches. A
// cursor stands between two items: td_cursor_previous() undoes td_cursor_next().
//
//     TD_AUTO_CURSOR struct td_cursor cursor = { .thread = &thread };
//     TD_TRY(td_cursor_seek(&cursor, index));
//     struct td_cursor_item item;
//     TD_TRY(td_cursor_next(&cursor, &item));
#pragma once

#include "trace/replay/pieces.h"

enum td_direction { TD_FORWARD, TD_BACKWARD };

struct td_cursor {
	const struct td_replay_thread *thread;
	unsigned flags; // td_decode()'s; td_cursor_tsc() needs TD_DECODE_TICKS
	// While set, pieces without instructions are not decoded. Going forwards, their errors are
	// counted.
	bool skips_empty_pieces;
	uint64_t skipped_errors;
	// If set, nothing from this index on is read, nor the marks before it, so less is decoded.
	uint64_t reads_to;

	struct td_piece piece;
	struct td_cached_flow *cached; // the piece's flow; NULL at the end
	uint32_t block, mark;	       // the next of each in the flow
	uint64_t index;		       // of the next instruction
	size_t ticks_passed;
	uint64_t latest_tsc; // of the piece, or 0 until it is needed
};

// A block, a mark, or with neither, an end of the thread.
struct td_cursor_item {
	uint64_t index; // of the block's first instruction, or of the one after the mark
	uint32_t block; // or TD_NO_BLOCK
	const struct td_mark *mark; // lasts until the cursor moves
};

static inline bool td_cursor_item_is_end(const struct td_cursor_item *item)
{
	return item->block == TD_NO_BLOCK && !item->mark;
}

void td_cursor_deinit(struct td_cursor *cursor);
#define TD_AUTO_CURSOR TD_CLEANUP(td_cursor_deinit)

// Goes to the start of a piece.
TD_MUST_USE struct td_error *td_cursor_enter(struct td_cursor *cursor,
					     const struct td_piece *piece);

// Goes to the block that holds `index`. If that block begins there, or `index` is the thread's
// length, the marks before it come first.
TD_MUST_USE struct td_error *td_cursor_seek(struct td_cursor *cursor, uint64_t index);

// Goes to just after the block that holds `index`, which is in the thread.
TD_MUST_USE struct td_error *td_cursor_seek_past(struct td_cursor *cursor, uint64_t index);

TD_MUST_USE struct td_error *td_cursor_next(struct td_cursor *cursor, struct td_cursor_item *ret);
TD_MUST_USE struct td_error *td_cursor_previous(struct td_cursor *cursor,
						struct td_cursor_item *ret);

// After a block was taken: takes those that follow it up to a mark or the piece's end, from the
// result to before `*ret_end`. The caller adds their instructions to `index`.
const uint32_t *td_cursor_take_blocks(struct td_cursor *cursor, const uint32_t **ret_end);

// Gives the block that holds `index`, which is in the thread, and stops on either side of it. It
// walks from where it is, so an index nearby costs little.
TD_MUST_USE struct td_error *td_cursor_reach(struct td_cursor *cursor, uint64_t index,
					     struct td_cursor_item *ret);

// Seeks to the block that holds `index`, and takes it. Past the last one, the item is the end.
TD_MUST_USE struct td_error *td_cursor_block_at(struct td_cursor *cursor, uint64_t index,
						struct td_cursor_item *ret);

// The time of the block before the cursor, or 0 if unknown. It never falls within a thread.
uint64_t td_cursor_tsc(struct td_cursor *cursor);
// The CPU of the latest item, or NULL if unknown.
const struct td_cpu *td_cursor_cpu(const struct td_cursor *cursor);

static inline const struct td_block *td_trace_block(const struct td_trace *trace, uint32_t block)
{
	return &trace->source.blocks.items[block];
}
