#include "trace/compare/scout.h"

// All that a comparison reads of a block. Never 0.
static uint64_t token_of(const struct td_diff_parts *parts, const struct td_block *block,
			 const struct td_diff_block *parted)
{
	const struct td_diff_function *function = parted->function;
	uint64_t token = td_key_mix(td_key_mix(parted->site, function->key), function->own_key);
	token = td_key_mix(token, (uint64_t)block->count << 32 | (uint64_t)block->size << 16 |
					  (uint64_t)block->exit << 8 |
					  (uint64_t)block->is_entry << 1 | function->is_compared);
	for (uint32_t i = 0; i < parted->part_count; i++) {
		const struct td_diff_part *part = &parts->list.items[parted->first_part + i];
		token = td_key_mix(td_key_mix(token, part->site), part->line);
		token = td_key_mix(token, (uint64_t)part->is_edited << 2 |
						  (uint64_t)part->is_choice << 1 |
						  part->is_own_choice);
	}
	return token ?: 1;
}

static struct td_error *learn(struct td_diff_parts *parts, uint32_t number)
{
	if (parts->steps.items[number].count)
		return NULL;
	struct td_diff_block parted;
	TD_TRY(td_diff_parts_get(parts, number, &parted));
	const struct td_block *block = td_trace_block(parts->code->trace, number);
	parts->steps.items[number] = (struct td_diff_step){
		.token = parted.function ? token_of(parts, block, &parted) : 0,
		.address = block->address,
		.end = td_block_end(block),
		.function = block->function,
		.count = block->count,
		.exit = block->exit,
		.is_simple = !td_exit_moves_stack(block->exit),
		.is_entry = block->is_entry,
		.has_role = block->role != TD_STACK_ROLE_NONE,
		.ends_leg = block->exit == TD_EXIT_RETURN && parted.function &&
			    parted.function->is_compared,
	};
	return NULL;
}

// Gives every block that was decoded so far a place.
static struct td_error *stand_at(struct td_scout *scout, uint32_t block)
{
	struct td_diff_parts *parts = scout->parts;
	TD_TRY(td_vec_resize(&parts->steps, td_blocks_count(&parts->code->trace->source.blocks)));
	scout->steps = parts->steps.items;
	scout->step = &scout->steps[block];
	return learn(parts, block);
}

// The only pause that is passed is that of a system call, which has to come back to its place.
static struct td_error *refill(struct td_scout *scout)
{
	struct td_cursor *cursor = &scout->cursor;
	bool is_in_system_call = scout->step->exit == TD_EXIT_FAR_CALL;
	cursor->index = scout->index + scout->step->count;
	struct td_cursor_item item;
	do {
		TD_TRY(td_cursor_next(cursor, &item));
		enum td_pause pause = item.mark ? td_pause_of(item.mark) : TD_PAUSE_NONE;
		scout->is_stuck = td_cursor_item_is_end(&item) ||
				  (pause && !(pause == TD_PAUSE_DISABLED && is_in_system_call));
		if (scout->is_stuck)
			return NULL;
	} while (item.mark);
	const struct td_flow *flow = &cursor->cached->flow;
	scout->next = &flow->blocks.items[cursor->block - 1];
	cursor->block = cursor->piece.block_to;
	if (cursor->mark < cursor->piece.mark_to)
		cursor->block = TD_MIN(cursor->block, flow->marks.items[cursor->mark].position);
	scout->end = &flow->blocks.items[cursor->block];
	scout->is_stuck = cursor->piece.start + cursor->piece.count > scout->limit;
	return stand_at(scout, td_scout_block(scout));
}

struct td_error *td_scout_prepare(struct td_scout *scout)
{
	if (scout->next == scout->end)
		TD_TRY(refill(scout));
	return scout->is_stuck ? NULL : learn(scout->parts, *scout->next);
}

struct td_error *td_scout_init(struct td_scout *scout, const struct td_path *path)
{
	const struct td_strand_reader *reader = &path->reader;
	const struct td_block *block = td_trace_block(reader->thread.trace, path->item.block);
	scout->parts = path->parts;
	scout->cursor = reader->cursor;
	scout->cursor.cached->users++;
	scout->cursor.skips_empty_pieces = false;
	scout->next = scout->end = reader->cursor.cached->flow.blocks.items;
	scout->limit = TD_MIN(reader->end, reader->cursor.index + TD_DIFF_MAX_INSTRUCTIONS -
						   reader->instructions);
	scout->is_stuck = block->role || path->stack.made_local_call ||
			  path->stack.frames.count + TD_SCOUT_DEPTH >= TD_MAX_STACK_DEPTH ||
			  td_vec_last(&path->stack.frames)->function != block->function;
	scout->index = path->item.index;
	scout->depth = scout->lowest = 0;
	scout->frames[0] = (struct td_scout_frame){ scout->index, .function = block->function };
	return stand_at(scout, path->item.block);
}

void td_scout_deinit(struct td_scout *scout)
{
	td_cursor_deinit(&scout->cursor);
}
