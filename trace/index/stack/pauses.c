// What it means for the stack when the flow goes on elsewhere than it stopped.
#include <string.h>

#include "trace/index/stack/move.h"

static bool begins_program(const struct td_stack_move *move)
{
	const struct td_region *region = td_move_region(move, move->to);
	const struct td_elf *elf = move->stack->blocks->code->modules.items[region->module].elf;
	return move->to->address - region->bias == elf->entry;
}

// Whether the code before is `mov $SYS_clone, %eax; syscall`, or the same with clone3.
static bool begins_thread(const struct td_stack_move *move)
{
	static const uint8_t calls[][7] = { { 0xb8, 56, 0, 0, 0, 0x0f, 0x05 },
					    { 0xb8, 435 & 0xff, 435 >> 8, 0, 0, 0x0f, 0x05 } };
	const struct td_region *region = td_move_region(move, move->to);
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
static struct td_error *interrupt(struct td_stack_move *move, uint64_t address)
{
	struct td_blocks *blocks = move->stack->blocks;
	const struct td_region *region = td_move_region(move, move->from);
	uint32_t next = TD_NO_BLOCK;
	if (address >= region->start && address < region->end)
		TD_TRY(td_blocks_get(blocks, move->from->region, address, move->from->bits, &next));
	if (next) {
		TD_TRY(td_blocks_prefix(blocks, next, 1, &next));
		struct td_stack_move branch = { move->stack, move->index, .to_number = next,
						.to = &blocks->items[next],
						.deferred = move->from_number };
		TD_TRY(td_move_follow_deferred(&branch));
		move->from_number = next;
	}
	return td_move_push(move, TD_FRAME_HANDLER, address);
}

struct td_error *td_move_end_pause(struct td_stack_move *move, enum td_pause pause)
{
	struct td_stack *stack = move->stack;
	const struct td_block *from = move->from, *to = move->to;
	if (!stack->frames.count)
		return td_move_begin_era(move,
					 !pause && (begins_program(move) || begins_thread(move)));
	if (pause == TD_PAUSE_GAP)
		return td_move_begin_era(move, false);
	bool left = pause == TD_PAUSE_DISABLED;
	uint64_t expected = left ? td_block_end(from) : stack->pause_address;
	if (to->address == expected) {
		move->deferred = left ? TD_NO_BLOCK : move->from_number;
		return left ? td_move_settle(move) : NULL;
	}
	if (pause == TD_PAUSE_INTERRUPTED)
		return interrupt(move, expected);
	// An exec; or only the kernel is traced, and it is entered afresh.
	if (begins_program(move) || (left && from->exit == TD_EXIT_FAR_RETURN))
		return td_move_begin_era(move, to->is_entry);
	// A kernel's handlers are entered with tracing on, so this CPU ran on unseen.
	if (stack->blocks->code->bundle->mode == TD_KERNEL)
		return td_move_begin_era(move, false);
	if (left && td_stack_top(stack)->kind == TD_FRAME_RESTORER)
		return td_move_leave_handler(move, stack->frames.count);
	if (!to->is_entry)
		return td_move_jump(move);
	return left ? td_move_push(move, TD_FRAME_HANDLER, expected) : interrupt(move, expected);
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
