// QEMU's translation blocks: runs of instructions of which only the last may branch.
#pragma once

#include <stdbool.h>

#include "collector/qemu/plugin/qemu.h"

// What a block's last instruction is.
enum td_block_exit {
	TD_BLOCK_PLAIN,
	TD_BLOCK_REPEAT, // QEMU enters its block again for each round
	TD_BLOCK_JUMP,
	TD_BLOCK_CALL,
	TD_BLOCK_CONDITIONAL,
	TD_BLOCK_INDIRECT_JUMP,
	TD_BLOCK_INDIRECT_CALL,
	TD_BLOCK_RETURN,
	TD_BLOCK_FAR,
};

// Never changed or freed: a thread may hold one after QEMU has dropped its translation.
struct td_guest_block {
	uint64_t start;
	uint64_t first_position, last_position;
	uint64_t last, next; // the last instruction, and what follows it in memory
	uint64_t target;     // of a direct branch; without a branch, `next`
	enum td_block_exit exit;
};

// QEMU's callback for a new block.
void td_blocks_translate(uint64_t id, struct qemu_plugin_tb *tb);
