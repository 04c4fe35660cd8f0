// A fragment while it is being translated.
#pragma once

#include "collector/translator/runtime/code/sequences.h"

#define TD_MAX_POINTS 128

struct td_builder {
	struct td_fragment fragment;
	struct td_point points[TD_MAX_POINTS];
	unsigned loaded;	// as in a td_point
	unsigned branches;	// likewise
	uint32_t last_copy_end; // just after the latest of the program's own instructions
	const struct td_sequence *sequence; // that it is part of, or NULL
};

// The next instruction that is emitted begins the program's at `address`.
static inline void td_builder_point(struct td_builder *builder, uint64_t address,
				    enum td_guest_register borrowed)
{
	struct td_fragment *fragment = &builder->fragment;
	builder->points[fragment->point_count++] = (struct td_point){
		.code_offset = (uint16_t)(td_here(&td_cache.hot) - fragment->code),
		.loaded = (uint16_t)builder->loaded,
		.offset = (uint8_t)(address - fragment->start),
		.branches = (uint8_t)builder->branches,
		.borrowed = (uint8_t)borrowed,
	};
}

static inline void td_builder_load(struct td_builder *builder, unsigned loaded)
{
	td_emit_swap(&td_cache.hot, builder->loaded, loaded);
	builder->loaded = loaded;
}

// Copies an instruction that is no branch, so that it does the same from the cache.
void td_builder_copy(struct td_builder *builder, const struct td_guest_instruction *instruction);
// Spills %rcx, puts an indirect branch's target in %r10, and leaves no register loaded.
void td_builder_fetch_target(struct td_builder *builder, const struct td_guest_instruction *branch);
