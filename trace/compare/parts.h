// Cuts the blocks of one trace into parts, each of one line, as a comparison meets them.
#pragma once

#include "trace/compare/code.h"

// Instructions of a block that have one line, and that no branch leads into.
struct td_diff_part {
	// Of the last instruction. Equal in two builds only if the function has one shape in both.
	uint64_t site;
	uint64_t line;	   // the key of its innermost line that is compared, or 0
	uint64_t function; // a key for the one that it was compiled into
	uint32_t inlining;
	uint8_t end;	// the instructions of the block up to and with these
	bool is_edited; // the line, or a call by which it was inlined
	bool is_choice; // it ends with a conditional or an indirect jump
	bool is_call;
	uint8_t condition; // of its last instruction: see td_instruction_kind
	// The choice is that of a compared line, and not of a library that was inlined there.
	bool is_own_choice;
	// No compiler would have moved it here from a line that does not run.
	bool is_firm;
};

struct td_diff_block {
	const struct td_diff_function *function; // NULL if it is left out
	uint64_t site;				 // of its first instruction
	uint32_t first_part;
	uint8_t part_count;
	bool is_known;
};

// What a scout needs of the blocks of a transfer: see scout.h.
struct td_diff_step {
	uint64_t address;
	uint32_t function;
	uint16_t size;
	uint8_t exit;
	bool is_compared : 1; // some of its function is
	bool is_entry : 1, has_role : 1;
	bool ends_leg : 1; // it returns from a function that is compared itself
};

// What a trail needs of a block or a stride: see trail.h.
struct td_diff_span {
	uint64_t factor, tokens; // what it does to the hash
	uint32_t first, last;	 // blocks
	uint32_t function;	 // of the first
	uint32_t stays_in;	 // a successor in this function is no transfer
	uint32_t inner_from, inner_to;
	uint16_t instructions, inner_offset;
	uint8_t inner_count; // 1 if it has a transfer within
	uint8_t blocks;	     // 0 until it is known
};

// Set `code`, and leave the rest zero.
struct td_diff_parts {
	struct td_diff_code *code;
	TD_VEC(struct td_diff_block) blocks; // by number
	TD_VEC(struct td_diff_step) steps;   // likewise
	TD_VEC(struct td_diff_span) block_spans, stride_spans;
	uint32_t generation; // of those strides
	TD_VEC(struct td_diff_part) list;
	TD_VEC(uint64_t) shapes;
	struct td_map shape_by_range, targets;
};

void td_diff_parts_deinit(struct td_diff_parts *parts);

// Fills in an item of `blocks`.
TD_MUST_USE struct td_error *td_diff_parts_learn(struct td_diff_parts *parts, uint32_t block);

TD_MUST_USE static inline struct td_error *td_diff_parts_get(struct td_diff_parts *parts,
							     uint32_t block,
							     struct td_diff_block *ret)
{
	if (TD_UNLIKELY(block >= parts->blocks.count || !parts->blocks.items[block].is_known))
		TD_TRY(td_diff_parts_learn(parts, block));
	*ret = parts->blocks.items[block];
	return NULL;
}

// Whether it is code of the function with this key, inlined or not.
static inline bool td_diff_part_is_in(const struct td_diff_parts *parts,
				      const struct td_diff_part *part, uint64_t function)
{
	return part->function == function ||
	       td_keys_have(&parts->code->inlined, td_key_mix(part->inlining, function));
}
