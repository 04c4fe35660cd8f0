// What ran in a trace, from its index alone: no packet is decoded.
#pragma once

#include "trace/index/arrays.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"
#include "trace/symbols/operands.h"

struct td_surveyed_block {
	uint32_t number; // or TD_NO_BLOCK
	uint64_t hits;
};

struct td_survey {
	struct td_trace *trace;
	struct td_replay_threads threads;	 // by id
	TD_VEC(struct td_surveyed_block) blocks; // by position in the index's "blocks"
	TD_VEC(uint32_t) functions;		 // of those blocks, as in td_block.function
	TD_VEC(struct td_profile_row) profile;
	TD_VEC(uint32_t) row_functions; // the function of each row of `profile`
	struct td_map is_own;		// by function
};

// Fills a zeroed `survey`. Call td_survey_deinit() even after a failure.
TD_MUST_USE struct td_error *td_survey_take(struct td_trace *trace, struct td_survey *survey);
void td_survey_deinit(struct td_survey *survey);

// Empty without a symbol. It lives as long as the trace.
const char *td_survey_name(const struct td_survey *survey, uint32_t function);
// Whether it has such a name, or is the PLT's stub for one. See td_name_matches().
bool td_survey_is_named(const struct td_survey *survey, uint32_t function, const char *patterns);
TD_MUST_USE struct td_error *td_survey_is_own(struct td_survey *survey, uint32_t function,
					      bool *ret);

// `patterns` are those of a shell, with only `*` and `?`, and with `|` between them.
bool td_name_matches(const char *name, const char *patterns);

// The place of a block's last instruction.
TD_MUST_USE struct td_error *td_block_place(struct td_trace *trace, const struct td_block *block,
					    struct td_place *ret);
// Where a block's direct call or jump leads, or where it runs on; else TD_NO_BLOCK.
TD_MUST_USE struct td_error *td_block_target(struct td_trace *trace, const struct td_block *block,
					     uint32_t *ret);
// Takes `operands` on through a block. 32-bit code leaves them as they are.
void td_block_follow(const struct td_trace *trace, const struct td_block *block,
		     struct td_operands *operands);
const struct td_elf *td_block_elf(const struct td_trace *trace, const struct td_block *block);
