// One instruction of a block that ran.
#pragma once

#include "trace/replay/places.h"
#include "trace/symbols/disassembler.h"

struct td_instruction {
	uint64_t address;
	uint64_t offset; // from its function's entry; a cold part can lie before that
	enum td_exit exit;
	struct td_place place;
	char text[TD_INSTRUCTION_TEXT_BYTES]; // empty if it cannot be disassembled
};

// The parts that take time to find. `offset` needs the place.
struct td_instruction_wants {
	bool place, text;
	enum td_syntax syntax;
};

// `position` counts from the block's first instruction.
TD_MUST_USE struct td_error *td_block_instruction(struct td_trace *trace,
						  const struct td_block *block, unsigned position,
						  const struct td_instruction_wants *wants,
						  struct td_instruction *ret);

// The run-time address of the instruction at `index`, which is in the thread, and its block.
TD_MUST_USE struct td_error *td_thread_address(const struct td_replay_thread *thread,
					       uint64_t index, uint32_t *ret_block,
					       uint64_t *ret_address);
