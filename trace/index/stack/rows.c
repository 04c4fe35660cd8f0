#include "trace/index/stack/rows.h"

// A class holds the lengths from 4^class to just under four times that.
#define CLASS_BITS 2

// The last instruction of a block, in terms that outlast the block's number.
struct site {
	uint64_t address;
	uint64_t place; // the region, the mode, and whether it was left early; 0 for no block
};

static struct site site_of(const struct td_blocks *blocks, uint32_t number)
{
	const struct td_block *block = &blocks->items[number];
	if (number == TD_NO_BLOCK)
		return (struct site){ 0 };
	return (struct site){ td_block_last_address(block), (uint64_t)block->region << 8 |
								    block->bits |
								    (block->exit == TD_EXIT_FALL) };
}

static struct td_error *read_site(struct td_blocks *blocks, const struct td_index_row *row,
				  int column, uint32_t *ret)
{
	uint64_t place = td_index_u64(row, column + 1);
	*ret = TD_NO_BLOCK;
	if (place)
		TD_TRY(td_blocks_get(blocks, (uint32_t)(place >> 8), td_index_u64(row, column),
				     place & 0xfe, ret));
	return *ret && place & 1 ? td_blocks_prefix(blocks, *ret, 1, ret) : NULL;
}

static unsigned class_of(uint64_t length)
{
	return (unsigned)(63 - __builtin_clzll(length | 1)) / CLASS_BITS;
}

void td_stack_rows_add_call(struct td_backlog *backlog, const struct td_stack *stack,
			    const struct td_closed_frame *call)
{
	const struct td_frame *frame = &call->frame;
	struct td_function function = { 0 };
	if (frame->kind != TD_FRAME_ERA)
		function = stack->blocks->functions[frame->function];
	struct site site = site_of(stack->blocks, frame->site);
	struct site revealed = site_of(stack->blocks, frame->revealed_at);
	uint64_t count = call->end - frame->start;
	// `resume` is nearly always just after the site, and small numbers take less room.
	td_backlog_add(backlog, "INSERT INTO frames", stack->thread, class_of(count), frame->start,
		       (uint64_t)call->level, count, frame->kind, frame->entered, function.module,
		       function.entry, site.address, site.place, revealed.address, revealed.place,
		       frame->resume - site.address, frame->landing);
}

static struct td_error *read_call(struct td_blocks *blocks, const struct td_index_row *row,
				  struct td_closed_frame *call)
{
	struct td_frame *frame = &call->frame;
	frame->start = td_index_u64(row, 2);
	call->level = (int64_t)td_index_u64(row, 3);
	call->end = frame->start + td_index_u64(row, 4);
	frame->kind = (uint8_t)td_index_u32(row, 5);
	frame->entered = td_index_u32(row, 6);
	if (frame->kind == TD_FRAME_ERA)
		return NULL;
	frame->resume = td_index_u64(row, 9) + td_index_u64(row, 13);
	frame->landing = td_index_u64(row, 14);
	TD_TRY(td_blocks_function(blocks, td_index_u32(row, 7), td_index_u64(row, 8),
				  &frame->function));
	TD_TRY(read_site(blocks, row, 9, &frame->site));
	return read_site(blocks, row, 11, &frame->revealed_at);
}

struct td_error *td_stack_rows_read_calls(struct td_index_db *db, const struct td_stack *stack,
					  const struct td_call_filter *filter,
					  struct td_calls *calls)
{
	for (unsigned class = class_of(filter->min_instructions); class < 62 / CLASS_BITS;
	     class ++) {
		uint64_t longest = (uint64_t)1 << (class + 1) * CLASS_BITS;
		uint64_t from = filter->start - TD_MIN(longest, filter->start);
		td_index_each (row, db,
			       "SELECT * FROM frames WHERE thread = ? AND class = ? AND start >= ?"
			       " AND start < ? AND start + count > ? AND count >= ?",
			       stack->thread, class, TD_MAX(from, filter->earliest), filter->end,
			       filter->start, filter->min_instructions) {
			TD_TRY(td_vec_push(calls, (struct td_closed_frame){ 0 }));
			TD_TRY(read_call(stack->blocks, &row, td_vec_last(calls)));
		}
	}
	return td_index_check(db);
}

void td_stack_rows_add_checkpoint(struct td_backlog *backlog, const struct td_stack *stack,
				  uint64_t index)
{
	struct site last = site_of(stack->blocks, stack->last_block);
	td_backlog_add(backlog, "INSERT INTO checkpoints", stack->thread, index,
		       (uint64_t)stack->floor, stack->frames.count, stack->era_start,
		       stack->is_complete, stack->made_local_call, stack->pause,
		       stack->pause ? stack->pause_address : 0, last.address, last.place);
}

// Restores those of `calls` that begin before `end`, and returns how many the stack has of them.
static size_t put_frames(struct td_stack *stack, const struct td_calls *calls, uint64_t end)
{
	size_t count = 0;
	td_vec_each (call, calls) {
		uint64_t depth = (uint64_t)(call->level - stack->floor);
		if (call->frame.start < end && depth < stack->frames.count) {
			stack->frames.items[depth] = call->frame;
			count++;
		}
	}
	return count;
}

// The frames at a checkpoint are those of the instruction before it, less any revealed later.
static struct td_error *restore_frames(struct td_index_db *db, struct td_stack *stack,
				       uint64_t checkpoint, const struct td_calls *known)
{
	// The callers of a known call are known too, and in a deep stack they are nearly all.
	struct td_call_filter filter = { checkpoint - 1, checkpoint };
	td_vec_each (call, known)
		if (call->frame.start < checkpoint)
			filter.earliest = TD_MAX(filter.earliest, call->frame.start);
	TD_AUTO_VEC struct td_calls inner = { 0 };
	TD_TRY(td_stack_rows_read_calls(db, stack, &filter, &inner));
	size_t restored =
		put_frames(stack, known, filter.earliest) + put_frames(stack, &inner, checkpoint);
	if (restored != stack->frames.count)
		return td_error_new(TD_INTERNAL, "the index lacks frames of a checkpoint");
	return NULL;
}

struct td_error *td_stack_rows_restore(struct td_index_db *db, struct td_stack *stack,
				       uint64_t index, const struct td_calls *known,
				       uint64_t *ret_checkpoint)
{
	TD_AUTO_ROW struct td_index_row row = td_index_prepare(
		db, "SELECT * FROM checkpoints WHERE thread = ? AND start <= ? ORDER BY start DESC",
		stack->thread, index);
	*ret_checkpoint = 0;
	if (!td_index_next(&row))
		return td_index_check(db);
	*ret_checkpoint = td_index_u64(&row, 1);
	stack->floor = (int64_t)td_index_u64(&row, 2);
	TD_TRY(td_vec_resize(&stack->frames, td_index_u64(&row, 3)));
	stack->era_start = td_index_u64(&row, 4);
	stack->is_complete = td_index_u32(&row, 5);
	stack->made_local_call = td_index_u32(&row, 6);
	stack->pause = td_index_u32(&row, 7);
	stack->pause_address = td_index_u64(&row, 8);
	TD_TRY(read_site(stack->blocks, &row, 9, &stack->last_block));
	return restore_frames(db, stack, *ret_checkpoint, known);
}

uint64_t td_stack_rows_next_checkpoint(struct td_index_db *db, uint32_t thread, uint64_t index)
{
	td_index_each (
		row, db,
		"SELECT start FROM checkpoints WHERE thread = ? AND start > ? ORDER BY start",
		thread, index)
		return td_index_u64(&row, 0);
	return UINT64_MAX;
}
