#include "trace/compare/scout.h"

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
		top++;
		at->depth++;
	} else if (td_exit_moves_stack(from->exit)) {
		return from->exit == TD_EXIT_FAR_CALL && to->address == end &&
		       to->function == from->function;
	} else if (!to->is_entry || to->has_role ||
		   (from->exit == TD_EXIT_CONDITIONAL && to->address == end)) {
		return false;
	}
	top->start = at->index;
	top->function = to->function;
	top->landings = (uint32_t)scout->landings.count;
	return true;
}

// There is room for it.
static inline void land(struct td_scout *scout, struct td_scout_place *at,
			const struct td_trail_transfer *transfer)
{
	const struct td_scout_frame *frame = &scout->frames[at->depth];
	scout->landings.items[frame->landings] =
		(struct td_scout_landing){ { frame->start, frame->call, at->index,
					     scout->base + at->depth, transfer->to },
					   at->returns++ };
	scout->landings.count = frame->landings + 1;
	scout->landed_tokens = transfer->tokens;
	scout->landed_depths = scout->depths;
}

// Within compared code, the depths follow from the blocks.
static inline void cross_border(struct td_scout *scout, struct td_scout_place *at, bool comes_back)
{
	if (comes_back) {
		uint64_t place = scout->compared << 32 | at->depth << 16 | at->lowest;
		scout->depths = td_key_mix(scout->depths, place);
	} else {
		scout->compared += at->index - scout->border;
		at->lowest = at->depth;
	}
	scout->border = at->index;
}

static void follow_batch(struct td_scout *scout, uint64_t returns)
{
	const struct td_diff_step *steps = scout->trail.parts->steps.items;
	const struct td_trail_transfer *next = scout->transfers + scout->followed;
	const struct td_trail_transfer *end = scout->transfers + scout->transfer_count;
	struct td_scout_place at = scout->at;
	for (; next < end && at.returns < returns; next++) {
		const struct td_diff_step *from = &steps[next->from], *to = &steps[next->to];
		at.index = next->index;
		if (TD_UNLIKELY(!follow(scout, &at, from, to))) {
			scout->is_stuck = true;
			break;
		}
		if (from->ends_leg)
			land(scout, &at, next);
		if (from->is_compared != to->is_compared)
			cross_border(scout, &at, to->is_compared);
	}
	scout->at = at;
	scout->followed = (size_t)(next - scout->transfers);
}

struct td_error *td_scout_run(struct td_scout *scout, uint64_t returns)
{
	scout->landings.count = 0;
	for (unsigned depth = 0; depth <= scout->at.depth; depth++)
		scout->frames[depth].landings = 0;
	while (scout->at.returns < returns && !scout->is_stuck) {
		if (scout->followed < scout->transfer_count) {
			TD_TRY(td_vec_reserve(&scout->landings, scout->transfer_count));
			follow_batch(scout, returns);
		} else if (scout->trail.has_ended) {
			scout->is_stuck = true;
			scout->at.index = scout->trail.index;
		} else {
			scout->followed = 0;
			TD_TRY(td_trail_read(&scout->trail, scout->transfers,
					     &scout->transfer_count));
		}
	}
	return NULL;
}

bool td_scouts_agree(const struct td_scout *a, const struct td_scout *b)
{
	return a->at.returns == b->at.returns && a->landed_depths == b->landed_depths &&
	       td_trail_hash(a->landed_tokens) == td_trail_hash(b->landed_tokens);
}

struct td_error *td_scout_init(struct td_scout *scout, const struct td_path *path)
{
	const struct td_block *block = td_trace_block(path->reader.thread.trace, path->item.block);
	// Not all zeroed: its arrays are large, and most scouts do not go far.
	memset(scout, 0, offsetof(struct td_scout, transfers));
	scout->is_stuck = block->role || path->stack.made_local_call ||
			  path->stack.frames.count + TD_SCOUT_DEPTH >= TD_MAX_STACK_DEPTH ||
			  td_vec_last(&path->stack.frames)->function != block->function;
	scout->at = (struct td_scout_place){ path->item.index };
	scout->border = path->item.index;
	scout->base = path->stack.frames.count;
	scout->frames[0] = (struct td_scout_frame){ path->item.index, .function = block->function };
	return td_trail_init(&scout->trail, path);
}

void td_scout_deinit(struct td_scout *scout)
{
	td_vec_free(&scout->landings);
	td_trail_deinit(&scout->trail);
}
