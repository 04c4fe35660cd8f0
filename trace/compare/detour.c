#include "trace/compare/detour.h"

#include "trace/index/block_counts.h"
#include "trace/index/stack/rows.h"

static struct td_error *mark_compared_blocks(struct td_diff_code *code)
{
	struct td_codemap *map = &code->trace->source.code;
	TD_AUTO_VEC TD_VEC(struct td_ran_block) blocks = { 0 };
	TD_TRY(td_trace_read_array(code->trace, "blocks", &blocks));
	td_vec_each (block, &blocks) {
		const struct td_region *region = &map->regions.items[block->region];
		bool is_compared = code->modules.items[region->module].way;
		if (is_compared) {
			struct td_functions *functions;
			TD_TRY(td_codemap_functions(map, region->module, &functions));
			uint32_t number =
				td_functions_find(functions, block->address - region->bias)
					.function;
			is_compared = td_diff_code_function(code, region->module,
							    td_functions_entry(functions, number));
		}
		TD_TRY(td_vec_push(&code->compared_blocks, is_compared));
	}
	return NULL;
}

static struct td_error *may_be_compared(void *context, uint32_t position, bool *is_wanted)
{
	const struct td_diff_code *code = context;
	*is_wanted =
		position >= code->compared_blocks.count || code->compared_blocks.items[position];
	return NULL;
}

static struct td_error *look_ahead(struct td_detours *detours, struct td_diff_code *code,
				   const struct td_cursor *cursor, uint64_t limit)
{
	struct td_index_db *db = &code->trace->db;
	if (!code->compared_blocks.count)
		TD_TRY(mark_compared_blocks(code));
	struct td_piece piece = cursor->piece;
	for (bool has = true; has && piece.start < limit;
	     has = td_piece_after(cursor->thread, &piece, &piece)) {
		bool is_compared;
		TD_TRY(td_zone_has(db, &code->compared_zones, piece.zone, may_be_compared, code,
				   &is_compared));
		TD_TRY(td_index_check(db));
		if (is_compared)
			break;
		detours->clear_until = piece.start + piece.count;
	}
	return NULL;
}

// The row of the stack's outermost frame from `*depth` on that is long, or NULL. Sets `*depth`. A
// revealed caller does not count: its row begins before the stack has it.
static const struct td_closed_frame *find_row(const struct td_calls *rows,
					      const struct td_stack *stack, size_t *depth)
{
	const struct td_closed_frame *found = NULL;
	if (*depth >= stack->frames.count)
		return NULL;
	td_vec_each (row, rows) {
		if (row->frame.kind != TD_FRAME_ERA && !row->frame.revealed_at &&
		    row->frame.start >= stack->frames.items[*depth].start &&
		    (!found || row->level < found->level))
			found = row;
	}
	for (; found && *depth < stack->frames.count; ++*depth) {
		const struct td_frame *frame = &stack->frames.items[*depth];
		if (frame->start == found->frame.start && frame->function == found->frame.function)
			return found;
	}
	return NULL;
}

// Replaces the frames from `depth` on with those of `later` from `level` on.
static struct td_error *take_over(struct td_stack *stack, size_t depth,
				  const struct td_stack *later, int64_t level)
{
	stack->frames.count = depth;
	for (size_t i = (size_t)(level - later->floor); i < later->frames.count; i++)
		TD_TRY(td_vec_push(&stack->frames, later->frames.items[i]));
	stack->made_local_call = later->made_local_call;
	stack->pause = later->pause;
	stack->pause_address = later->pause_address;
	stack->last_block = later->last_block;
	return NULL;
}

struct td_error *td_detours_pass(struct td_detours *detours, struct td_diff_code *code,
				 struct td_strand_reader *reader, struct td_stack *stack,
				 size_t depth, uint64_t limit)
{
	struct td_cursor *cursor = &reader->cursor;
	uint64_t index = cursor->index;
	detours->next_look = index + TD_DETOUR_INSTRUCTIONS;
	if (detours->clear_until <= index)
		TD_TRY(look_ahead(detours, code, cursor, limit));
	limit = TD_MIN(limit, detours->clear_until);
	if (limit < detours->next_look)
		return NULL;

	struct td_index_db *db = &code->trace->db;
	TD_AUTO_VEC struct td_calls rows = { 0 };
	const struct td_call_filter open = { index - 1, index, TD_LONG_CALL };
	TD_TRY(td_stack_rows_read_calls(db, stack, &open, &rows));
	const struct td_closed_frame *row = find_row(&rows, stack, &depth);
	if (!row)
		return NULL;
	TD_CLEANUP(td_stack_deinit) struct td_stack later = { stack->blocks, stack->thread };
	uint64_t checkpoint = 0;
	TD_TRY(td_stack_rows_restore(db, &later, TD_MIN(limit, row->end) - 1,
				     &(struct td_calls){ 0 }, &checkpoint));
	struct td_piece piece;
	if (checkpoint <= index || !td_piece_at(cursor->thread, checkpoint, &piece))
		return td_index_check(db);
	TD_TRY(take_over(stack, depth, &later, row->level));
	reader->instructions += checkpoint - index;
	detours->instructions += checkpoint - index;
	detours->next_look = checkpoint + TD_DETOUR_INSTRUCTIONS;
	return td_cursor_enter(cursor, &piece);
}
