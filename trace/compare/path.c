#include "trace/compare/path.h"

static bool make_move(struct td_path *path, enum td_move_kind kind, uint64_t key, uint64_t to)
{
	size_t depth = path->calls.count;
	path->move = (struct td_move){ .kind = kind,
				       .key = key,
				       .from = depth ? td_vec_last(&path->calls)->latest : to,
				       .to = to,
				       .depth = depth };
	return true;
}

static int64_t top_level(const struct td_stack *stack)
{
	return stack->floor + (int64_t)stack->frames.count - 1;
}

static bool leave_era(struct td_path *path)
{
	if (path->era == path->stack.era_start)
		return false;
	path->era = path->stack.era_start;
	make_move(path, TD_MOVE_GAP, 0, path->item.index);
	path->calls.count = 0;
	return path->has_moved;
}

static bool leave_call(struct td_path *path)
{
	if (!path->calls.count)
		return false;
	const struct td_path_call *call = td_vec_last(&path->calls);
	int64_t level = top_level(&path->stack);
	if (call->level < level ||
	    (call->level == level && call->resume == td_vec_last(&path->stack.frames)->resume))
		return false;
	make_move(path, TD_MOVE_RETURN, 0, path->item.index);
	path->calls.count--;
	return true;
}

static struct td_error *enter_call(struct td_path *path)
{
	const struct td_frame *frame = td_vec_last(&path->stack.frames);
	int64_t level = top_level(&path->stack);
	bool is_direct = path->calls.count && td_vec_last(&path->calls)->level == level - 1;
	enum td_move_kind kind = is_direct ? TD_MOVE_CALL : TD_MOVE_CALLBACK;
	make_move(path, frame->kind == TD_FRAME_HANDLER ? TD_MOVE_HANDLER : kind,
		  path->block.function_key, path->item.index);
	path->has_moved = true;
	return td_vec_push(&path->calls,
			   (struct td_path_call){ level, frame->resume, path->item.index });
}

static bool take_part(struct td_path *path)
{
	struct td_path_call *call = td_vec_last(&path->calls);
	const struct td_diff_part *part =
		&path->code->parts.items[path->block.first_part + path->part];
	bool moves =
		path->block.is_by_address ? !call->runs_on : part->key && part->key != call->key;
	if (moves) {
		make_move(path, TD_MOVE_STEP, part->key,
			  path->item.index + (path->part ? part[-1].end : 0));
		call->key = part->key;
	}
	call->latest = path->item.index + part->end - 1;
	call->runs_on = td_trace_block(path->code->trace, path->item.block)->exit == TD_EXIT_FALL;
	path->part++;
	return moves;
}

// At the end, leaves `item` without a block.
static struct td_error *take_block(struct td_path *path)
{
	for (;;) {
		// After one gap, more of them change nothing.
		path->cursor.skips_empty_pieces = path->stack.pause == TD_PAUSE_GAP;
		TD_TRY(td_cursor_next(&path->cursor, &path->item));
		if (!path->item.mark)
			break;
		td_stack_pause(&path->stack, td_pause_of(path->item.mark),
			       path->item.mark->address);
	}
	if (path->item.block && path->item.index >= path->stop) {
		path->is_cut_short = true;
		path->item.block = TD_NO_BLOCK;
	}
	if (!path->item.block)
		return NULL;
	path->part = 0;
	TD_TRY(td_stack_step(&path->stack, path->item.index, path->item.block));
	return td_diff_code_block(path->code, path->item.block, &path->block);
}

struct td_error *td_path_next(struct td_path *path)
{
	while (path->item.block) {
		if (!path->part && (leave_era(path) || leave_call(path)))
			return NULL;
		if (path->part == path->block.part_count)
			TD_TRY(take_block(path));
		else if (!path->calls.count ||
			 td_vec_last(&path->calls)->level != top_level(&path->stack))
			return enter_call(path);
		else if (take_part(path))
			return NULL;
	}
	make_move(path, TD_MOVE_END, 0, path->item.index);
	return NULL;
}

struct td_error *td_path_leave(struct td_path *path, size_t depth)
{
	while (path->move.kind < TD_MOVE_GAP && path->move.depth >= depth)
		TD_TRY(td_path_next(path));
	return NULL;
}

struct td_error *td_path_start(struct td_path *path, uint64_t index)
{
	path->cursor.thread = &path->thread;
	path->stack = (struct td_stack){ .blocks = &path->code->trace->source.blocks,
					 .thread = path->thread.id,
					 .report_length = UINT64_MAX };
	path->stop = index + TD_DIFF_MAX_INSTRUCTIONS;
	TD_TRY(td_cursor_seek(&path->cursor, index));
	TD_TRY(take_block(path));
	return td_path_next(path);
}

void td_path_deinit(struct td_path *path)
{
	td_cursor_deinit(&path->cursor);
	td_stack_deinit(&path->stack);
	td_vec_free(&path->calls);
}
