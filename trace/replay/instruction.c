#include "trace/replay/instruction.h"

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
