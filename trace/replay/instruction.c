#include "trace/replay/instruction.h"

#include "trace/replay/cursor.h"

struct td_error *td_block_instruction(struct td_trace *trace, const struct td_block *block,
				      unsigned position, const struct td_instruction_wants *wants,
				      struct td_instruction *ret)
{
	const struct td_region *region = td_trace_region(trace, block);
	uint64_t address = block->address;
	for (unsigned i = 0; i < position; i++)
		address += block->lengths[i];
	*ret = (struct td_instruction){
		.address = address,
		.exit = position + 1 == block->count ? block->exit : TD_EXIT_FALL,
	};
	if (wants->place)
		TD_TRY(td_place_find(trace, region->module, address - region->bias, &ret->place));
	ret->offset = address - region->bias - ret->place.entry;
	struct td_bytes code = { region->bytes + (address - region->start),
				 block->lengths[position] };
	if (wants->text && !td_disassemble(code, address, block->bits, wants->syntax, ret->text))
		ret->text[0] = '\0';
	return NULL;
}

struct td_error *td_thread_address(const struct td_replay_thread *thread, uint64_t index,
				   uint32_t *ret_block, uint64_t *ret_address)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, index, &item));
	const struct td_block *block = td_trace_block(thread->trace, item.block);
	*ret_block = item.block;
	*ret_address = block->address;
	for (uint64_t i = item.index; i < index && item.block; i++)
		*ret_address += block->lengths[i - item.index];
	return NULL;
}
