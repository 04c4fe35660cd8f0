// Finds when certain blocks ran. It decodes only the pieces whose zones have one of them.
#pragma once

#include "trace/replay/harness/survey.h"

struct td_sighting {
	uint64_t index; // of the block's first instruction
	uint32_t thread, block;
	uint32_t tag;
};

// A TD_VEC.
struct td_sightings {
	struct td_sighting *items;
	size_t count, capacity;
};

// Set the first three members, and zero the others.
struct td_lookout {
	struct td_survey *survey;
	// Asked once about a block, when that is needed. A tag of 0, as it comes, is for no
	// interest.
	struct td_error *(*judge)(void *context, const struct td_block *block, uint32_t *tag);
	void *context;
	TD_VEC(uint32_t) tags; // by block number: the tag plus 1, or 0
	struct td_map zones;   // whether each has a block with a tag
};

void td_lookout_deinit(struct td_lookout *lookout);
#define TD_AUTO_LOOKOUT TD_CLEANUP(td_lookout_deinit)

// Instructions of one thread, from `start` to before `end`.
struct td_stint {
	const struct td_replay_thread *thread;
	uint64_t start, end;
};

// Each appends the sightings in a stint, in its own direction, until there are `limit` in all.
TD_MUST_USE struct td_error *td_lookout_forward(struct td_lookout *lookout, struct td_stint stint,
						size_t limit, struct td_sightings *sightings);
TD_MUST_USE struct td_error *td_lookout_backward(struct td_lookout *lookout, struct td_stint stint,
						 size_t limit, struct td_sightings *sightings);
// Forwards through each thread in turn.
TD_MUST_USE struct td_error *td_lookout_all(struct td_lookout *lookout, size_t limit,
					    struct td_sightings *sightings);

// A judge that tags the entries of the functions of some names. Its context is this.
struct td_wanted_names {
	const struct td_survey *survey;
	const char *patterns;
};

TD_MUST_USE struct td_error *td_judge_by_name(void *context, const struct td_block *block,
					      uint32_t *tag);
