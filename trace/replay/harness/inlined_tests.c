#include "trace/replay/harness/inlined_tests.h"

#include "trace/replay/harness/frameworks.h"
#include "trace/replay/stack/frames.h"

#define MAX_SIGHTINGS 100000

struct search {
	struct td_survey *survey;
	struct td_map once; // the addresses of the blocks that ran once, in own functions
};

// Tags a block with the outermost level of inlining that is named as a test is.
static struct td_error *judge_block(void *context, const struct td_block *block, uint32_t *tag)
{
	const struct search *search = context;
	struct td_trace *trace = search->survey->trace;
	if (td_map_get(&search->once, block->address) == TD_NONE)
		return NULL;
	struct td_place place;
	TD_TRY(td_block_place(trace, block, &place));
	for (struct td_inlining level = { .parent = place.inlining }; level.parent;) {
		uint32_t id = level.parent;
		TD_TRY(td_place_inlining(trace, id, &level));
		if (td_name_matches(level.function, td_test_names))
			*tag = id;
	}
	return NULL;
}

static struct td_error *add_test(struct td_survey *survey, const struct td_sighting *sighting,
				 struct td_inlined_tests *tests)
{
	const struct td_replay_thread *thread = &survey->threads.items[sighting->thread];
	TD_AUTO_VEC struct td_calls frames = { 0 };
	struct td_call_filter filter = { sighting->index, sighting->index + 1 };
	struct td_inlining level;
	TD_TRY(td_frames_collect(thread, &filter, &frames, NULL));
	TD_TRY(td_place_inlining(survey->trace, sighting->tag, &level));
	struct td_stint *before = tests->count ? &td_vec_last(tests)->stint : NULL;
	if (before && before->thread == thread)
		before->end = TD_MIN(before->end, sighting->index);
	uint64_t end = frames.count ? td_vec_last(&frames)->end : thread->instructions;
	return td_vec_push(tests, (struct td_inlined_test){ { thread, sighting->index, end },
							    level.function });
}

static struct td_error *find_tests(struct search *search, struct td_inlined_tests *tests)
{
	struct td_survey *survey = search->survey;
	td_vec_each (ran, &survey->blocks) {
		const struct td_block *block = td_trace_block(survey->trace, ran->number);
		bool is_own = false;
		if (ran->number && ran->hits == 1)
			TD_TRY(td_survey_is_own(survey, block->function, &is_own));
		if (is_own)
			TD_TRY(td_map_put(&search->once, block->address, true));
	}
	TD_AUTO_WATCH struct td_watch watch = { survey, judge_block, search };
	TD_AUTO_VEC struct td_sightings sightings = { 0 };
	TD_CLEANUP(td_map_free) struct td_map begun = { 0 };
	TD_TRY(td_watch_all(&watch, MAX_SIGHTINGS, &sightings));
	td_vec_each (sighting, &sightings) {
		if (td_map_get(&begun, sighting->tag) != TD_NONE)
			continue;
		TD_TRY(td_map_put(&begun, sighting->tag, true));
		TD_TRY(add_test(survey, sighting, tests));
	}
	return NULL;
}

struct td_error *td_inlined_tests_find(struct td_survey *survey, struct td_inlined_tests *tests)
{
	struct search search = { survey };
	struct td_error *err = find_tests(&search, tests);
	td_map_free(&search.once);
	return err;
}
