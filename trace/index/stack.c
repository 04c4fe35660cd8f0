#include "trace/index/stack.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

// One transfer, while it is being followed.
struct move {
	struct td_stack *stack;
	uint64_t index;
	uint32_t from_number, to_number;
	const struct td_block *from, *to;
	// A branch that a signal or an interrupt came after, and that takes effect only now.
	uint32_t deferred;
};

static struct td_frame *top(const struct td_stack *stack)
{
	return td_vec_last(&stack->frames);
}

ALWAYS_INLINE void count_instructions(struct td_stack *stack, uint64_t index)
{
	if (stack->profile && stack->frames.count)
		stack->profile->contexts.items[top(stack)->context].self += index - stack->counted;
	stack->counted = index;
}

ALWAYS_INLINE struct td_error *report(struct td_stack *stack, const struct td_frame *frame,
				      uint64_t end, int64_t level)
{
	if (TD_LIKELY(frame->start >= stack->report_before &&
		      end - frame->start < stack->report_length))
		return NULL;
	return stack->report(stack, &(struct td_call){ *frame, end, level });
}

// The frame stays readable, just past the top.
ALWAYS_INLINE struct td_error *pop(struct td_stack *stack, uint64_t index)
{
	const struct td_frame *frame = &stack->frames.items[--stack->frames.count];
	if (stack->profile)
		td_profile_close(stack->profile, frame->context, index);
	return report(stack, frame, index, stack->floor + (int64_t)stack->frames.count);
}

// Opens a frame for the block that is moved to. There is room, and it has its kind, site and
// resume.
ALWAYS_INLINE struct td_error *open_frame(const struct move *move, bool entered)
{
	struct td_stack *stack = move->stack;
	size_t depth = stack->frames.count++;
	struct td_frame *frame = &stack->frames.items[depth];
	frame->start = move->index;
	frame->function = move->to->function;
	frame->entered = entered;
	frame->landing = 0;
	frame->revealed_at = TD_NO_BLOCK;
	if (TD_UNLIKELY(move->to->role == TD_ROLE_SETJMP) && depth)
		frame[-1].landing = frame->resume;
	if (!stack->profile)
		return NULL;
	uint32_t parent = depth ? frame[-1].context : td_profile_root(stack->thread);
	TD_TRY(td_profile_context(stack->profile, stack->thread, parent, frame->function,
				  &frame->context));
	td_profile_open(stack->profile, frame->context, move->index, stack->era_start, entered);
	return NULL;
}

static struct td_error *unwind(struct td_stack *stack, uint64_t index, size_t depth)
{
	while (stack->frames.count > depth)
		TD_TRY(pop(stack, index));
	return NULL;
}

struct td_error *td_stack_finish(struct td_stack *stack, uint64_t index)
{
	if (!stack->frames.count)
		return NULL;
	count_instructions(stack, index);
	TD_TRY(unwind(stack, index, 0));
	struct td_frame era = { stack->era_start, .kind = TD_FRAME_ERA,
				.entered = stack->is_complete };
	return report(stack, &era, index, stack->floor - 1);
}

static void settle_shortcuts(const struct td_stack *stack)
{
	if (stack->shortcuts)
		td_shortcuts_settle(stack->shortcuts);
}

static struct td_error *begin_era(const struct move *move, bool is_complete)
{
	struct td_stack *stack = move->stack;
	settle_shortcuts(stack);
	TD_TRY(td_stack_finish(stack, move->index));
	TD_TRY(td_vec_reserve(&stack->frames, 1));
	stack->frames.items[0] = (struct td_frame){ .kind = TD_FRAME_OUTERMOST };
	stack->floor = 0;
	stack->era_start = move->index;
	stack->is_complete = is_complete;
	return open_frame(move, move->to->is_entry);
}

ALWAYS_INLINE struct td_error *push(const struct move *move, enum td_frame_kind kind,
				    uint64_t resume)
{
	struct td_stack *stack = move->stack;
	if (TD_UNLIKELY(stack->frames.count == TD_MAX_STACK_DEPTH))
		return begin_era(move, false);
	TD_TRY(td_vec_reserve(&stack->frames, 1));
	struct td_frame *frame = &stack->frames.items[stack->frames.count];
	frame->kind = (uint8_t)kind;
	frame->site = move->from_number;
	frame->resume = resume;
	return open_frame(move, true);
}

ALWAYS_INLINE struct td_error *replace(const struct move *move)
{
	TD_TRY(pop(move->stack, move->index));
	return open_frame(move, move->to->is_entry);
}

static struct td_error *replace_as(const struct move *move, enum td_frame_kind kind)
{
	TD_TRY(replace(move));
	top(move->stack)->kind = (uint8_t)kind;
	return NULL;
}

// Makes sure that the top frame is of the function that runs.
ALWAYS_INLINE struct td_error *settle(const struct move *move)
{
	return top(move->stack)->function == move->to->function ? NULL : replace(move);
}

static const struct td_region *region_of(const struct move *move, const struct td_block *block)
{
	return &move->stack->blocks->code->regions.items[block->region];
}

// The depth of the frame that an arrival is meant for, or 0. Of several frames of the function, it
// is the innermost that called setjmp there or has its landing pad there; or else the innermost.
static struct td_error *find_landing(const struct move *move, size_t *ret)
{
	const struct td_stack *stack = move->stack;
	*ret = 0;
	for (size_t depth = stack->frames.count; depth; depth--) {
		const struct td_frame *frame = &stack->frames.items[depth - 1];
		if (frame->function != move->to->function)
			continue;
		bool is_meant = frame->landing == move->to->address;
		if (!is_meant && depth < stack->frames.count) {
			uint64_t site = frame[1].resume - (frame[1].kind != TD_FRAME_HANDLER);
			TD_TRY(td_blocks_catches(stack->blocks, move->to_number, site, &is_meant));
		}
		if (is_meant || !*ret)
			*ret = depth;
		if (is_meant)
			break;
	}
	return NULL;
}

// An arrival in the middle of another function: a C++ exception, a longjmp, or another stack.
static struct td_error *land(const struct move *move)
{
	struct td_stack *stack = move->stack;
	size_t depth = 0;
	TD_TRY(find_landing(move, &depth));
	if (depth)
		return unwind(stack, move->index, depth);
	uint32_t call = TD_NO_BLOCK;
	TD_TRY(td_blocks_call_before(stack->blocks, move->to_number, &call));
	bool is_far = region_of(move, move->from)->module != region_of(move, move->to)->module;
	return call || (is_far && !stack->is_complete) ? begin_era(move, false) : replace(move);
}

ALWAYS_INLINE struct td_error *jump(const struct move *move)
{
	if (top(move->stack)->function == move->to->function)
		return NULL;
	if (TD_UNLIKELY(move->from->role == TD_ROLE_SWITCHES_STACKS))
		return begin_era(move, false);
	return TD_LIKELY(move->to->is_entry) ? replace(move) : land(move);
}

// Leaves the handler or far call that is the `depth`th frame.
static struct td_error *leave_handler(struct move *move, size_t depth)
{
	struct td_stack *stack = move->stack;
	TD_TRY(unwind(stack, move->index, depth));
	const struct td_frame frame = *top(stack);
	bool resumes = move->to->address == frame.resume;
	// A signal is delivered on the way out.
	if (!resumes && move->to->is_entry)
		return replace_as(move, TD_FRAME_HANDLER);
	TD_TRY(pop(stack, move->index));
	if (!resumes)
		return jump(move);
	move->deferred = frame.site;
	return NULL;
}

static struct td_error *far_return(struct move *move)
{
	struct td_stack *stack = move->stack;
	// A serialising return to the next instruction.
	if (move->to->function == move->from->function && move->to->address != top(stack)->resume)
		return NULL;
	const struct td_frame *frames = stack->frames.items;
	for (size_t depth = stack->frames.count; depth > 1; depth--) {
		if (frames[depth - 1].kind < TD_FRAME_FAR_CALL)
			continue;
		bool is_sigreturn = frames[depth - 1].kind == TD_FRAME_FAR_CALL &&
				    frames[depth - 2].kind == TD_FRAME_RESTORER;
		return leave_handler(move, depth - is_sigreturn);
	}
	return begin_era(move, false);
}

static struct td_error *reveal(const struct move *move, uint32_t call)
{
	struct td_stack *stack = move->stack;
	if (!call)
		TD_TRY(td_blocks_prefix(stack->blocks, move->to_number, 1, &call));
	settle_shortcuts(stack);
	uint32_t callee = top(stack)->context;
	TD_TRY(pop(stack, move->index));
	struct td_frame *frame = &stack->frames.items[stack->frames.count++];
	*frame = (struct td_frame){ stack->era_start, .function = move->to->function,
				    .revealed_at = call, .kind = TD_FRAME_OUTERMOST };
	stack->floor--;
	stack->is_complete = false;
	if (!stack->profile)
		return NULL;
	return td_profile_reveal(stack->profile, callee, frame->function, frame->start,
				 &frame->context);
}

// Whether it calls a label in its own function.
static bool is_local_call(const struct move *move, const struct td_block *call)
{
	const struct td_function *function = &move->stack->blocks->functions[call->function];
	const struct td_codemap_module *module =
		&move->stack->blocks->code->modules.items[function->module];
	uint64_t target = call->target - region_of(move, call)->bias;
	return call->exit == TD_EXIT_CALL && target != function->entry &&
	       td_functions_find(module->functions, target).function == function->number;
}

// A return to somewhere else than where the top frame was called from.
static struct td_error *stray_return(struct move *move, bool after_local_call)
{
	struct td_stack *stack = move->stack;
	const struct td_block *to = move->to;
	if (move->from->role == TD_ROLE_SWITCHES_STACKS)
		return begin_era(move, false);
	if (after_local_call)
		return jump(move);
	if (top(stack)->kind >= TD_FRAME_FAR_CALL && top(stack)->resume == to->address)
		return leave_handler(move, stack->frames.count);
	uint32_t call = TD_NO_BLOCK;
	TD_TRY(td_blocks_call_before(stack->blocks, move->to_number, &call));
	if (call && to->function == move->from->function &&
	    is_local_call(move, &stack->blocks->items[call]))
		return NULL;
	if (top(stack)->kind == TD_FRAME_HANDLER)
		return replace_as(move, TD_FRAME_RESTORER);
	if (to->is_entry)
		return replace(move);
	for (size_t depth = stack->frames.count; call && depth > 1; depth--) {
		if (stack->frames.items[depth - 1].resume == to->address) {
			TD_TRY(unwind(stack, move->index, depth - 1));
			return settle(move);
		}
	}
	if (stack->frames.count == 1)
		return reveal(move, call);
	return call ? begin_era(move, false) : land(move);
}

ALWAYS_INLINE struct td_error *follow_branch(struct move *move)
{
	struct td_stack *stack = move->stack;
	const struct td_block *from = move->from, *to = move->to;
	bool after_local_call = stack->made_local_call;
	stack->made_local_call = false;
	if (from->exit == TD_EXIT_RETURN) {
		if (TD_UNLIKELY(top(stack)->resume != to->address ||
				top(stack)->kind != TD_FRAME_CALL ||
				from->role == TD_ROLE_SWITCHES_STACKS))
			return stray_return(move, after_local_call);
		TD_TRY(pop(stack, move->index));
		return settle(move);
	}
	if (td_exit_is_call(from->exit)) {
		stack->made_local_call = !to->is_entry && to->function == from->function;
		return stack->made_local_call ? NULL :
						push(move, TD_FRAME_CALL, td_block_end(from));
	}
	if (TD_LIKELY(from->exit == TD_EXIT_INDIRECT_JUMP))
		return jump(move);
	if (from->exit == TD_EXIT_FAR_CALL && to->address != td_block_end(from))
		return push(move, TD_FRAME_FAR_CALL, td_block_end(from));
	return from->exit == TD_EXIT_FAR_RETURN ? far_return(move) : settle(move);
}

static bool is_transfer(const struct move *move)
{
	return td_exit_moves_stack(move->from->exit) || move->from->function != move->to->function;
}

static struct td_error *follow_deferred(struct move *move)
{
	while (move->deferred) {
		move->from_number = move->deferred;
		move->from = &move->stack->blocks->items[move->deferred];
		move->deferred = TD_NO_BLOCK;
		if (is_transfer(move))
			TD_TRY(follow_branch(move));
	}
	return NULL;
}

static bool begins_program(const struct move *move)
{
	const struct td_region *region = region_of(move, move->to);
	const struct td_elf *elf = move->stack->blocks->code->modules.items[region->module].elf;
	return move->to->address - region->bias == elf->entry;
}

// Whether the code before is `mov $SYS_clone, %eax; syscall`, or the same with clone3.
static bool begins_thread(const struct move *move)
{
	static const uint8_t calls[][7] = { { 0xb8, 56, 0, 0, 0, 0x0f, 0x05 },
					    { 0xb8, 435 & 0xff, 435 >> 8, 0, 0, 0x0f, 0x05 } };
	const struct td_region *region = region_of(move, move->to);
	uint64_t offset = move->to->address - region->start;
	for (size_t i = 0; i < TD_COUNT(calls) && offset >= sizeof(calls[i]); i++) {
		if (memcmp(region->bytes + offset - sizeof(calls[i]), calls[i], sizeof(calls[i])) ==
		    0)
			return true;
	}
	return false;
}

// Opens a handler's frame above the instruction at `address`, which was to run next. If that lies
// in another region, the branch to it is deferred until the handler returns.
static struct td_error *interrupt(struct move *move, uint64_t address)
{
	struct td_blocks *blocks = move->stack->blocks;
	const struct td_region *region = region_of(move, move->from);
	uint32_t next = TD_NO_BLOCK;
	if (address >= region->start && address < region->end)
		TD_TRY(td_blocks_get(blocks, move->from->region, address, move->from->bits, &next));
	if (next) {
		TD_TRY(td_blocks_prefix(blocks, next, 1, &next));
		struct move branch = { move->stack, move->index, .to_number = next,
				       .to = &blocks->items[next], .deferred = move->from_number };
		TD_TRY(follow_deferred(&branch));
		move->from_number = next;
	}
	return push(move, TD_FRAME_HANDLER, address);
}

static struct td_error *end_pause(struct move *move, enum td_pause pause)
{
	struct td_stack *stack = move->stack;
	const struct td_block *from = move->from, *to = move->to;
	if (!stack->frames.count)
		return begin_era(move, !pause && (begins_program(move) || begins_thread(move)));
	if (pause == TD_PAUSE_GAP)
		return begin_era(move, false);
	bool left = pause == TD_PAUSE_DISABLED;
	uint64_t expected = left ? td_block_end(from) : stack->pause_address;
	if (to->address == expected) {
		move->deferred = left ? TD_NO_BLOCK : move->from_number;
		return left ? settle(move) : NULL;
	}
	if (pause == TD_PAUSE_INTERRUPTED)
		return interrupt(move, expected);
	// An exec; or only the kernel is traced, and it is entered afresh.
	if (begins_program(move) || (left && from->exit == TD_EXIT_FAR_RETURN))
		return begin_era(move, to->is_entry);
	// A kernel's handlers are entered with tracing on, so this CPU ran on unseen.
	if (stack->blocks->code->bundle->mode == TD_KERNEL)
		return begin_era(move, false);
	if (left && top(stack)->kind == TD_FRAME_RESTORER)
		return leave_handler(move, stack->frames.count);
	if (!to->is_entry)
		return jump(move);
	return left ? push(move, TD_FRAME_HANDLER, expected) : interrupt(move, expected);
}

struct td_error *td_stack_step(struct td_stack *stack, uint64_t index, uint32_t block)
{
	const struct td_block *blocks = stack->blocks->items;
	struct move move = {
		stack, index, stack->last_block, block, &blocks[stack->last_block], &blocks[block]
	};
	enum td_pause pause = stack->pause;
	stack->pause = TD_PAUSE_NONE;
	stack->last_block = block;
	count_instructions(stack, index);
	if (pause || !stack->frames.count)
		TD_TRY(end_pause(&move, pause));
	else
		move.deferred = move.from_number;
	return follow_deferred(&move);
}

static struct move begin_move(struct td_stack *stack, uint64_t index, uint32_t from, uint32_t to)
{
	const struct td_block *blocks = stack->blocks->items;
	count_instructions(stack, index);
	return (struct move){ stack, index, from, to, &blocks[from], &blocks[to] };
}

// Whether the move has opened the top frame by a call or a tail call with nothing odd about it.
static bool was_plain_call(const struct move *move)
{
	const struct td_frame *frame = top(move->stack);
	return move->stack->frames.count > 1 && frame->start == move->index &&
	       frame->kind == TD_FRAME_CALL && move->to->is_entry && !move->to->role &&
	       move->from->exit != TD_EXIT_RETURN && move->from->exit < TD_EXIT_FAR_CALL;
}

static struct td_error *follow_transfer(struct td_stack *stack, uint64_t index,
					const struct td_transfer *transfer)
{
	struct move move = begin_move(stack, index + td_transfer_offset(transfer), transfer->from,
				      transfer->to);
	TD_TRY(follow_branch(&move));
	if (move.deferred || !stack->shortcuts || !was_plain_call(&move))
		return follow_deferred(&move);
	return td_shortcuts_learn(stack->shortcuts, stack->blocks, transfer, top(stack)[-1].context,
				  top(stack)->context);
}

// Moves `next` on as far as shortcuts go, and gives frames to the calls that they leave open.
static struct td_error *take_shortcuts(struct td_stack *stack, uint64_t index,
				       const struct td_transfer **next,
				       const struct td_transfer *end)
{
	if (!stack->shortcuts || stack->made_local_call ||
	    stack->frames.count + TD_SHORTCUT_DEPTH > TD_MAX_STACK_DEPTH)
		return NULL;
	struct td_open_calls open;
	*next = td_shortcuts_take(stack->shortcuts, *next, end, top(stack)->context,
				  stack->report_length, &open);
	for (const struct td_open_call *call = open.items; call < open.items + open.count; call++) {
		struct move move = begin_move(stack, index + call->offset, call->site, call->to);
		TD_TRY(push(&move, TD_FRAME_CALL, td_block_end(move.from)));
	}
	return NULL;
}

struct td_error *td_stack_run(struct td_stack *stack, uint64_t index,
			      const struct td_transfer *transfers, size_t count,
			      uint32_t last_block)
{
	TD_TRY(td_stack_step(stack, index, transfers->to));
	for (const struct td_transfer *next = transfers + 1, *end = transfers + count;
	     next < end;) {
		TD_TRY(take_shortcuts(stack, index, &next, end));
		if (next < end)
			TD_TRY(follow_transfer(stack, index, next++));
	}
	stack->last_block = last_block;
	return NULL;
}

enum td_pause td_pause_of(const struct td_mark *mark)
{
	switch (mark->kind) {
	case TD_MARK_DISABLE:
		return TD_PAUSE_DISABLED;
	case TD_MARK_SUSPEND:
		return TD_PAUSE_SUSPENDED;
	case TD_MARK_INTERRUPT:
		return TD_PAUSE_INTERRUPTED;
	case TD_MARK_ERROR:
		return TD_PAUSE_GAP;
	case TD_MARK_TRANSACTION: // an abort undoes calls and returns
		return mark->cause == TD_TRANSACTION_ABORT ? TD_PAUSE_GAP : TD_PAUSE_NONE;
	default:
		return TD_PAUSE_NONE;
	}
}

void td_stack_pause(struct td_stack *stack, enum td_pause pause, uint64_t address)
{
	// Of several with no block between them, the first says where the thread stood. Before any
	// block, only a gap says anything.
	if (pause == TD_PAUSE_GAP || (!stack->pause && stack->frames.count)) {
		stack->pause = pause;
		stack->pause_address = address;
	}
}

void td_stack_deinit(struct td_stack *stack)
{
	td_vec_free(&stack->frames);
}
