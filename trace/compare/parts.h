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
	uint64_t shape, offset; // in its function, which give the site of its first instruction
	uint32_t first_part;
	uint8_t part_count;
	bool is_known;
};

static inline uint64_t td_diff_site(uint64_t shape, uint64_t offset)
{
	return td_key_mix(shape, offset);
}

// Set `code`, and leave the rest zero.
struct td_diff_parts {
	struct td_diff_code *code;
	TD_VEC(struct td_diff_block) blocks; // by number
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
