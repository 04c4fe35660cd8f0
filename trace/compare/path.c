#include "trace/compare/path.h"

// Past this many in a row, tail calls are taken as jumps.
#define MAX_TAIL_CALLS 64

static struct td_spot spot_at(const struct td_path *path, uint64_t offset)
{
	return (struct td_spot){ path->reader.thread.id, path->item.index + offset };
}

static bool make_move(struct td_path *path, enum td_move_kind kind, uint64_t key)
{
	size_t depth = path->calls.count;
	path->move = (struct td_move){ .kind = kind,
				       .key = key,
				       .from = depth ? td_vec_last(&path->calls)->latest :
						       spot_at(path, 0),
				       .to = spot_at(path, 0),
				       .depth = depth };
	return true;
}

static int64_t top_level(const struct td_stack *stack)
{
	return stack->floor + (int64_t)stack->frames.count - 1;
}

static const struct td_block *current_block(const struct td_path *path)
{
	return td_trace_block(path->parts->code->trace, path->item.block);
}

// The innermost call, if the stack that is being followed holds it.
static struct td_path_call *live_call(const struct td_path *path)
{
	return path->calls.count > path->suspended ? td_vec_last(&path->calls) : NULL;
}

static bool leave_era(struct td_path *path)
{
	if (path->era == path->stack.era_start)
		return false;
	path->era = path->stack.era_start;
	if (path->strand.goroutine && !path->is_past_gap) {
		path->suspended = path->calls.count;
		return false;
	}
	make_move(path, TD_MOVE_GAP, 0);
	path->calls.count = path->suspended = 0;
	return path->has_moved;
}

// Whether the block takes up one of the calls that a switch suspended, and which.
static bool find_resumed(const struct td_path *path, size_t *ret)
{
	if (!path->block.function || current_block(path)->is_entry ||
	    td_vec_last(&path->stack.frames)->kind != TD_FRAME_OUTERMOST)
		return false;
	const struct td_path_call *calls = path->calls.items;
	for (*ret = path->suspended; calls && (*ret)--;) {
		if (calls[*ret].function == path->block.function->key)
			return true;
	}
	return false;
}

static bool has_returned(struct td_path *path)
{
	struct td_path_call *call = live_call(path);
	int64_t level = top_level(&path->stack);
	uint64_t resume = td_vec_last(&path->stack.frames)->resume;
	if (call)
		return call->level > level || (call->level == level && call->resume != resume);
	size_t resumed;
	if (!find_resumed(path, &resumed))
		return false;
	if (resumed < --path->suspended)
		return true;
	path->calls.items[resumed].level = level;
	path->calls.items[resumed].resume = resume;
	return false;
}

static bool leave_call(struct td_path *path)
{
	while (has_returned(path)) {
		make_move(path, TD_MOVE_RETURN, 0);
		if (!path->calls.items[--path->calls.count].is_inlined)
			return true;
	}
	return false;
}

static bool is_new_call(const struct td_path *path)
{
	const struct td_path_call *call = live_call(path);
	int64_t level = top_level(&path->stack);
	if (!call || call->level != level)
		return true;
	if (TD_LIKELY(call->function == path->block.function->key))
		return false;
	if (path->calls.count > MAX_TAIL_CALLS && call[-MAX_TAIL_CALLS].level == level)
		return false;
	return current_block(path)->is_entry || !path->block.function->is_compared;
}

static struct td_error *enter_call(struct td_path *path)
{
	const struct td_frame *frame = td_vec_last(&path->stack.frames);
	const struct td_path_call *caller = live_call(path);
	int64_t level = top_level(&path->stack);
	bool is_tail = caller && caller->level == level;
	bool is_direct = caller && caller->level >= level - 1 && !caller->has_left &&
			 path->block.function->is_compared;
	enum td_move_kind kind = is_direct ? TD_MOVE_CALL : TD_MOVE_CALLBACK;
	make_move(path, frame->kind == TD_FRAME_HANDLER && !is_tail ? TD_MOVE_HANDLER : kind,
		  path->block.function->own_key);
	path->has_moved = true;
	return td_vec_push(&path->calls,
			   (struct td_path_call){ level, frame->resume, path->block.function->key,
						  spot_at(path, 0) });
}

static struct td_error *take_parts(struct td_path *path)
{
	const struct td_diff_part *parts = path->parts->list.items;
	uint32_t end = path->block.first_part + path->block.part_count;
	struct td_path_call *call = td_vec_last(&path->calls);
	call->latest = spot_at(path, parts[end - 1].end - 1U);
	call->has_left = false;
	path->part = path->block.part_count;
	if (path->is_muted)
		return NULL;
	for (uint32_t i = path->block.first_part; i < end; i++)
		TD_TRY(td_vec_push(&path->leg, (struct td_visit){ spot_at(path, parts[i].end - 1U),
								  .part = i }));
	path->chooser = parts[end - 1].is_choice ? path->item.block : TD_NO_BLOCK;
	return NULL;
}

// A signal may come between a choice and its target, and a jump may be a tail call.
static uint64_t outcome_of(const struct td_path *path, const struct td_block *chooser)
{
	const struct td_block *next = current_block(path);
	if (chooser->exit == TD_EXIT_INDIRECT_JUMP)
		return next->is_entry || !path->block.function ?
			       0 :
			       td_diff_site(path->block.shape, path->block.offset);
	if (next->address == td_block_end(chooser))
		return TD_NOT_TAKEN;
	return next->address == chooser->target ? TD_TAKEN : 0;
}

static void reset_stack(struct td_path *path)
{
	td_stack_deinit(&path->stack);
	path->stack = (struct td_stack){ .blocks = &path->parts->code->trace->source.blocks,
					 .thread = path->reader.thread.id,
					 .report_length = UINT64_MAX };
	path->era = TD_OUTSIDE;
}

// At the end, leaves `item` without a block.
static struct td_error *take_block(struct td_path *path)
{
	path->is_past_gap = false;
	for (;;) {
		// After one gap, more of them change nothing.
		path->reader.cursor.skips_empty_pieces = path->stack.pause == TD_PAUSE_GAP;
		TD_TRY(td_strand_next(&path->reader, &path->item));
		if (path->reader.has_switched)
			reset_stack(path);
		path->is_past_gap |= path->reader.was_lost || path->stack.pause == TD_PAUSE_GAP;
		if (!path->item.mark)
			break;
		td_stack_pause(&path->stack, td_pause_of(path->item.mark),
			       path->item.mark->address);
	}
	if (path->item.block && path->reader.instructions > TD_DIFF_MAX_INSTRUCTIONS) {
		path->is_cut_short = true;
		path->item.block = TD_NO_BLOCK;
	}
	if (!path->item.block)
		return NULL;
	path->part = 0;
	TD_TRY(td_stack_step(&path->stack, path->item.index, path->item.block));
	TD_TRY(td_diff_parts_get(path->parts, path->item.block, &path->block));
	if (path->chooser && path->leg.count && !path->is_past_gap)
		td_vec_last(&path->leg)->outcome =
			outcome_of(path, td_trace_block(path->parts->code->trace, path->chooser));
	path->chooser = TD_NO_BLOCK;
	return NULL;
}

static struct td_error *pass_detour(struct td_path *path)
{
	struct td_diff_code *code = path->parts->code;
	struct td_strand_reader *reader = &path->reader;
	if (path->walks_all || path->strand.goroutine || code->trace->is_outdated)
		return NULL;
	const struct td_path_call *call = live_call(path);
	return td_detours_pass(&path->detours, code, reader, &path->stack,
			       call ? (size_t)(call->level - path->stack.floor + 1) : 0,
			       td_path_limit(path));
}

static struct td_error *pass_block(struct td_path *path)
{
	struct td_path_call *call = live_call(path);
	if (path->block.function)
		path->detours.next_look = path->item.index + TD_DETOUR_INSTRUCTIONS;
	else if (call && call->level == top_level(&path->stack))
		call->has_left = true;
	else if (TD_UNLIKELY(path->item.index >= path->detours.next_look))
		TD_TRY(pass_detour(path));
	return take_block(path);
}

struct td_error *td_path_next(struct td_path *path)
{
	while (path->item.block) {
		if (!path->part && (leave_era(path) || leave_call(path)))
			return NULL;
		if (path->part == path->block.part_count)
			TD_TRY(pass_block(path));
		else if (is_new_call(path))
			return enter_call(path);
		else if (path->leg.count >= TD_MAX_LEG_VISITS && !path->is_muted)
			break;
		else
			TD_TRY(take_parts(path));
	}
	make_move(path, path->item.block ? TD_MOVE_FULL : TD_MOVE_END, 0);
	return NULL;
}

struct td_error *td_path_leave(struct td_path *path, size_t depth)
{
	path->is_muted = true;
	while (path->move.kind < TD_MOVE_GAP && path->calls.count >= depth)
		TD_TRY(td_path_next(path));
	path->is_muted = false;
	return NULL;
}

bool td_path_is_settled(const struct td_path *path)
{
	if (path->strand.goroutine)
		return false;
	const struct td_path_call *call = live_call(path);
	int64_t level = top_level(&path->stack);
	if (!call || call->level < level)
		return !path->block.function;
	return call->level == level && call->resume == td_vec_last(&path->stack.frames)->resume &&
	       (!path->block.function || call->function == path->block.function->key);
}

// How many calls stay open, and the last of them if it is in the landing's frame.
static size_t count_kept(const struct td_path *path, const struct td_landing *landing,
			 struct td_path_call **ret)
{
	int64_t level = path->stack.floor + (int64_t)landing->depth - 1;
	size_t count = path->calls.count;
	while (count && path->calls.items[count - 1].level > level)
		count--;
	bool is_in_frame = count && path->calls.items[count - 1].level == level;
	*ret = is_in_frame ? &path->calls.items[count - 1] : NULL;
	return count;
}

// A function with only some inlined code that is compared may open its call at any time.
bool td_path_can_hop(const struct td_path *path, const struct td_landing *landing)
{
	const struct td_diff_function *function =
		path->parts->blocks.items[landing->block].function;
	if (path->item.index < landing->start || path->item.index >= landing->index ||
	    (function && !function->is_compared))
		return false;
	struct td_path_call *call;
	count_kept(path, landing, &call);
	return !function || (call && call->function == function->key);
}

struct td_error *td_path_hop(struct td_path *path, const struct td_landing *landing,
			     const struct td_landing_frames *frames)
{
	struct td_strand_reader *reader = &path->reader;
	uint64_t from = reader->cursor.index;
	reader->cursor.skips_empty_pieces = false;
	TD_TRY(td_cursor_seek_past(&reader->cursor, landing->index));
	reader->instructions += reader->cursor.index - from;
	path->item = (struct td_cursor_item){ landing->index, landing->block };
	path->block = path->parts->blocks.items[landing->block];
	path->is_past_gap = false;
	path->stack.frames.count = landing->depth;
	for (size_t i = 0; i < landing->frame_count; i++)
		TD_TRY(td_vec_push(&path->stack.frames, frames->items[landing->first_frame + i]));
	path->stack.last_block = landing->block;
	struct td_path_call *call;
	path->calls.count = count_kept(path, landing, &call);
	if (call)
		call->has_left = !path->block.function;
	if (call && path->block.function && landing->call != TD_EARLIER_CALL)
		call->latest = (struct td_spot){ reader->thread.id, landing->call };
	make_move(path, TD_MOVE_RETURN, 0);
	return NULL;
}

static bool goroutine_has_start(const struct td_path *path)
{
	const struct td_goroutines *all = path->reader.goroutines;
	const struct td_goroutine *goroutine = &all->all.items[path->strand.goroutine - 1];
	const struct td_stretch *first = &all->stretches.items[goroutine->first];
	return goroutine->function && goroutine->is_certain &&
	       first->thread == path->strand.thread.id && first->start == path->strand.start;
}

struct td_error *td_path_start(struct td_path *path, const struct td_strand *strand)
{
	path->strand = *strand;
	path->calls.count = path->suspended = path->leg.count = 0;
	path->has_moved = false;
	path->detours.next_look = strand->start + TD_DETOUR_INSTRUCTIONS;
	path->detours.clear_until = 0;
	TD_TRY(td_strand_open(&path->reader, strand));
	reset_stack(path);
	TD_TRY(take_block(path));
	path->has_start = strand->goroutine ? goroutine_has_start(path) : path->stack.is_complete;
	return td_path_next(path);
}

struct td_error *td_path_start_at(struct td_path *path, const struct td_strand *strand,
				  struct td_spot spot)
{
	struct td_strand rest = *strand;
	rest.thread = path->parts->code->threads.items[spot.thread];
	rest.start = spot.index;
	return td_path_start(path, &rest);
}

void td_path_deinit(struct td_path *path)
{
	td_strand_close(&path->reader);
	td_stack_deinit(&path->stack);
	td_vec_free(&path->calls);
	td_vec_free(&path->leg);
}
