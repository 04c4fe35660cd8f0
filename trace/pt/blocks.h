// Blocks: runs of straight-line code within one function, each decoded once and then known by
// number. Decoders yield these numbers, and every analysis is a fold over them.
//
// Threads share one table. Blocks never move or change, so a thread may read any block whose number
// it has. Numbers depend on the order of discovery, and must not reach an index or a reply.
#pragma once

#include <pthread.h>

#include "base/slab.h"
#include "trace/pt/codemap.h"

// No block has this number.
#define TD_NO_BLOCK 0
#define TD_BLOCK_MAX_INSTRUCTIONS 255

// What a block's last instruction does.
enum td_exit {
	// These go to `target` without a packet.
	TD_EXIT_FALL, // nothing: the block was cut here
	TD_EXIT_JUMP,
	TD_EXIT_CALL,
	TD_EXIT_CALL_NEXT, // a call to the next instruction, which only reads the address
	TD_EXIT_SET_CR3,
	// These need one.
	TD_EXIT_CONDITIONAL,
	TD_EXIT_RETURN,
	TD_EXIT_INDIRECT_JUMP,
	TD_EXIT_INDIRECT_CALL,
	TD_EXIT_FAR_CALL,
	TD_EXIT_FAR_RETURN,
	TD_EXIT_FAR_JUMP,
};

static inline bool td_exit_needs_packet(enum td_exit exit)
{
	return exit >= TD_EXIT_CONDITIONAL;
}

static inline bool td_exit_is_call(enum td_exit exit)
{
	return exit == TD_EXIT_CALL || exit == TD_EXIT_INDIRECT_CALL;
}

// Functions that treat the stack in a way that their branches do not show.
enum td_stack_role {
	TD_STACK_ROLE_NONE,
	TD_STACK_ROLE_SETJMP,
	TD_STACK_ROLE_SWITCHES_STACKS,
	TD_STACK_ROLE_UNDIVIDED, // generated code without a name, which is many functions in one
};

struct td_block {
	uint64_t address;
	uint64_t target;	// of a direct branch; else the address after the block
	const uint8_t *lengths; // of each instruction
	uint32_t region;
	uint32_t function; // index into td_blocks.functions
	uint16_t size;
	uint8_t count; // of instructions
	uint8_t exit;  // enum td_exit
	uint8_t bits;  // 16, 32 or 64
	bool is_entry; // of its function
	uint8_t role;  // of its function
};

struct td_function {
	uint32_t module;
	uint32_t number; // within the module
	uint64_t entry;	 // the file's own address
	enum td_stack_role role;
};

struct td_blocks {
	const struct td_block *items;
	const struct td_function *functions;

	struct td_codemap *code;
	pthread_mutex_t lock; // guards what follows, and the loading of `code`'s functions
	uint32_t count, function_count;
	size_t length_count;
	struct td_slab item_slab, function_slab, length_slab;
	struct td_map by_place, prefixes, function_numbers;
	TD_VEC(struct td_probe *) idle_probes;
};

// Call td_blocks_deinit() even after a failure.
TD_MUST_USE struct td_error *td_blocks_init(struct td_blocks *blocks, struct td_codemap *code);
void td_blocks_deinit(struct td_blocks *blocks);

// The block that starts at `address`, which lies in `region`; TD_NO_BLOCK if no instruction does.
TD_MUST_USE struct td_error *td_blocks_get(struct td_blocks *blocks, uint32_t region,
					   uint64_t address, unsigned bits, uint32_t *ret);

// The block made of the first `count` instructions of another, for a flow that left it early.
TD_MUST_USE struct td_error *td_blocks_prefix(struct td_blocks *blocks, uint32_t block,
					      unsigned count, uint32_t *ret);

// The call instruction that ends where `block` begins, as a block; TD_NO_BLOCK if there is none.
TD_MUST_USE struct td_error *td_blocks_call_before(struct td_blocks *blocks, uint32_t block,
						   uint32_t *ret);

// Whether an exception that passes through the code at `address` lands at the start of `block`.
TD_MUST_USE struct td_error *td_blocks_catches(struct td_blocks *blocks, uint32_t block,
					       uint64_t address, bool *ret);

// The function of a module that holds the file's own `address`.
TD_MUST_USE struct td_error *td_blocks_function(struct td_blocks *blocks, uint32_t module,
						uint64_t address, uint32_t *ret);

// Whether a function may begin at `address`, which lies in `region`. True if that cannot be told.
bool td_blocks_may_be_entry(struct td_blocks *blocks, uint32_t region, uint64_t address);

// Every number given out so far is below this.
uint32_t td_blocks_count(struct td_blocks *blocks);

static inline uint64_t td_block_end(const struct td_block *block)
{
	return block->address + block->size;
}

static inline uint64_t td_block_last_address(const struct td_block *block)
{
	return td_block_end(block) - block->lengths[block->count - 1];
}
