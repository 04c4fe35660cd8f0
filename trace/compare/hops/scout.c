#include "trace/compare/hops/scout.h"

// The path passes a longer stay in left-out code without decoding it.
#define MAX_ABSENCE ((uint64_t)64 << 20)

// A direct jump may lead to the middle of a function, as to a cold part that has no symbol. If a
// choice could lead to left-out code either way, the hash would not tell which it took.
static inline bool is_plain_jump(const struct td_diff_step *from, const struct td_diff_step *to)
{
	if (from->exit == TD_EXIT_CONDITIONAL)
		return !from->is_compared || to->address != from->address + from->size;
	return to->is_entry || from->exit != TD_EXIT_INDIRECT_JUMP;
}

// Whether td_stack_step() would at most push, pop or replace one frame. If so, this does the same.
static inline bool follow(struct td_scout *scout, struct td_scout_place *at,
			  const struct td_diff_step *from, const struct td_diff_step *to)
{
	struct td_scout_frame *top = &scout->frames[at->depth];
	if (from->exit == TD_EXIT_RETURN) {
		if (!at->depth || top[-1].resume != to->address || top[-1].function != to->function)
			return false;
		at->depth--;
		at->lowest = TD_MIN(at->lowest, at->depth);
		return true;
	}
	uint64_t end = from->address + from->size;
	if (td_exit_is_call(from->exit)) {
		if (at->depth + 1 == TD_SCOUT_DEPTH || to->has_role ||
		    (!to->is_entry && to->function == from->function))
			return false;
		top->call = at->index - 1;
		top->resume = end;
		(++top)->is_left_out = true;
		at->depth++;
	} else if (td_exit_moves_stack(from->exit)) {
		return from->exit == TD_EXIT_FAR_CALL && to->address == end &&
		       to->function == from->function;
	} else if (to->has_role || !is_plain_jump(from, to)) {
		return false;
	}
	top->is_left_out &= !to->is_compared;
	top->start = at->index;
	top->function = to->function;
	top->landings = (uint32_t)scout->landings.count;
	return true;
}

// There is room for it.
static inline void land(struct td_scout *scout, struct td_scout_place *at, uint32_t block,
			uint64_t tokens)
{
	const struct td_scout_frame *frame = &scout->frames[at->depth];
	scout->landings.items[frame->landings] =
		(struct td_scout_landing){ { frame->start, frame->call, at->index,
					     scout->base + at->depth, block },
					   at->returns++ };
	scout->landings.count = frame->landings + 1;
	scout->landed_tokens = tokens;
	scout->landed_depths = scout->depths;
}

// Within compared code, the depths follow from the blocks.
static inline void cross_border(struct td_scout *scout, struct td_scout_place *at, bool comes_back)
{
	if (comes_back) {
		scout->depths =
			td_multiply_add(scout->depths, TD_HASH_BASE,
					td_crossing(scout->compared, at->depth, at->lowest));
	} else {
		scout->compared += at->index - scout->border;
		at->lowest = at->depth;
	}
	scout->border = at->index;
}

// Leaves it as its transfers would have, but for the landings within its calls.
static inline void pass_nest(struct td_scout *scout, struct td_scout_place *at,
			     const struct td_diff_nest *nest, uint64_t tokens)
{
	scout->compared += at->index - nest->length - scout->border;
	uint64_t start = td_crossing(scout->compared, at->depth, at->depth);
	scout->depths = td_multiply_add(scout->depths, nest->factor,
					td_multiply_add(start, nest->weight, nest->depths));
	scout->compared += nest->compared;
	scout->border = at->index;
	scout->frames[at->depth].call = at->index - nest->last_length - 1;
	if (!nest->returns)
		return;
	at->returns += nest->returns - 1;
	land(scout, at, nest->block, tokens);
}

static void follow_batch(struct td_scout *scout, uint64_t returns)
{
	const struct td_diff_step *steps = scout->trail.spans->steps.items;
	const struct td_trail_transfer *next = scout->transfers + scout->followed;
	const struct td_trail_transfer *end = scout->transfers + scout->transfer_count;
	struct td_scout_place at = scout->at;
	for (; next < end && at.returns < returns; next++) {
		at.index = next->index;
		if (next->from == TD_NO_BLOCK) {
			pass_nest(scout, &at, &scout->trail.spans->nests.items[next->to],
				  next->tokens);
			continue;
		}
		const struct td_diff_step *from = &steps[next->from], *to = &steps[next->to];
		if (TD_UNLIKELY(!follow(scout, &at, from, to))) {
			scout->is_stuck = true;
			break;
		}
		if (from->ends_leg)
			land(scout, &at, next->to, next->tokens);
		if (from->is_compared != to->is_compared)
			cross_border(scout, &at, to->is_compared);
	}
	scout->at = at;
	scout->followed = (size_t)(next - scout->transfers);
}

void td_scout_begin_round(struct td_scout *scout)
{
	scout->landings.count = 0;
	for (unsigned depth = 0; depth <= scout->at.depth; depth++)
		scout->frames[depth].landings = 0;
}

static bool is_long_absent(const struct td_scout *scout)
{
	return scout->at.index - scout->border > MAX_ABSENCE &&
	       scout->frames[scout->at.depth].is_left_out;
}

struct td_error *td_scout_run(struct td_scout *scout, uint64_t returns, uint64_t index)
{
	while (scout->at.returns < returns && scout->at.index < index && !scout->is_stuck) {
		if (scout->followed < scout->transfer_count) {
			TD_TRY(td_vec_reserve(&scout->landings, scout->transfer_count));
			follow_batch(scout, returns);
		} else if (scout->trail.has_ended || is_long_absent(scout)) {
			scout->is_stuck = true;
			scout->at.index = scout->trail.index;
		} else {
			scout->followed = 0;
			TD_TRY(td_trail_read(&scout->trail, returns - scout->at.returns,
					     scout->transfers, &scout->transfer_count));
		}
	}
	return NULL;
}

bool td_scouts_agree(const struct td_scout *a, const struct td_scout *b)
{
	return a->at.returns == b->at.returns &&
	       a->landed_depths % TD_HASH_MODULUS == b->landed_depths % TD_HASH_MODULUS &&
	       a->landed_tokens % TD_HASH_MODULUS == b->landed_tokens % TD_HASH_MODULUS;
}

struct td_error *td_scout_widen(const struct td_scout *scout, struct td_landing *landing,
				struct td_landing_frames *frames)
{
	const struct td_scout_frame *top = &scout->frames[scout->at.depth], *outer = top;
	while (outer > scout->frames && outer->is_left_out && outer[-1].is_left_out)
		outer--;
	landing->start = outer->start;
	landing->depth -= (size_t)(top - outer);
	landing->first_frame = (uint32_t)frames->count;
	landing->frame_count = (uint32_t)(top - outer);
	for (; outer < top; outer++)
		TD_TRY(td_vec_push(frames, (struct td_frame){ .start = outer[1].start,
							      .resume = outer->resume,
							      .function = outer[1].function,
							      .kind = TD_FRAME_CALL }));
	return NULL;
}

static void inherit_frames(struct td_scout *scout, const struct td_path *path)
{
	const struct td_diff_code *code = path->parts->code;
	const struct td_frame *frames = path->stack.frames.items + scout->base - 1;
	for (unsigned depth = 0; depth <= scout->at.depth; depth++) {
		const struct td_function *function =
			&path->stack.blocks->functions[frames[depth].function];
		scout->frames[depth] = (struct td_scout_frame){
			.start = frames[depth].start,
			.call = TD_EARLIER_CALL,
			.resume = depth < scout->at.depth ? frames[depth + 1].resume : 0,
			.function = frames[depth].function,
			// A hop could not restore where a longjmp would land.
			.is_left_out =
				!frames[depth].landing &&
				!td_diff_code_function(code, function->module, function->entry),
		};
	}
	int64_t floor = path->stack.floor + (int64_t)scout->base - 1;
	for (size_t i = path->calls.count; i-- && path->calls.items[i].level >= floor;)
		scout->frames[path->calls.items[i].level - floor].is_left_out = false;
}

struct td_error *td_scout_init(struct td_scout *scout, const struct td_path *path,
			       struct td_diff_spans *spans, unsigned callers)
{
	const struct td_block *block = td_trace_block(path->reader.thread.trace, path->item.block);
	// Not all zeroed: its arrays are large, and most scouts do not go far.
	memset(scout, 0, offsetof(struct td_scout, transfers));
	scout->is_stuck =
		block->role || path->stack.made_local_call ||
		path->stack.frames.count + 2 * (size_t)TD_SCOUT_DEPTH >= TD_MAX_STACK_DEPTH ||
		td_vec_last(&path->stack.frames)->function != block->function;
	scout->at =
		(struct td_scout_place){ path->item.index, .depth = callers, .lowest = callers };
	scout->border = path->item.index;
	scout->base = path->stack.frames.count - callers;
	inherit_frames(scout, path);
	return td_trail_init(&scout->trail, path, spans);
}

void td_scout_deinit(struct td_scout *scout)
{
	td_vec_free(&scout->landings);
	td_trail_deinit(&scout->trail);
}
