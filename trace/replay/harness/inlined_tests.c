#include "trace/replay/harness/inlined_tests.h"

#include "trace/replay/harness/bodies.h"
#include "trace/replay/stack/frames.h"

#define MAX_SIGHTINGS 100000
#define NO_TEST (TD_NONE - 1)

// It goes by the blocks that ran once, since those of a loop are many to see and tell no more.
struct search {
	struct td_survey *survey;
	struct td_map levels; // by the address of such a block: its test in `inlinings`, or NO_TEST
	struct td_map hosts;  // the functions that hold tests
};

static void search_deinit(struct search *search)
{
	td_map_free(&search->levels);
	td_map_free(&search->hosts);
}

// Notes the outermost level of inlining that may be a test.
static struct td_error *note_block(struct search *search, const struct td_block *block,
				   bool is_lenient)
{
	struct td_trace *trace = search->survey->trace;
	struct td_place place;
	TD_TRY(td_block_place(trace, block, &place));
	uint32_t test = NO_TEST;
	for (struct td_inlining level = { NULL, place.file, 0, place.inlining }; level.parent;) {
		uint32_t id = level.parent;
		const char *file = level.call_file;
		TD_TRY(td_place_inlining(trace, id, &level));
		test = td_may_be_test(level.function, file, is_lenient) ? id : test;
	}
	if (test != NO_TEST)
		TD_TRY(td_map_put(&search->hosts, block->function, true));
	return td_map_put(&search->levels, block->address, test);
}

static struct td_error *judge_block(void *context, const struct td_block *block, uint32_t *tag)
{
	const struct search *search = context;
	uint32_t level = td_map_get(&search->levels, block->address);
	*tag = level != TD_NONE && td_map_get(&search->hosts, block->function) != TD_NONE ? level :
											    0;
	return NULL;
}

// For now, it lasts as long as the real frame that holds it.
static struct td_error *add_test(struct td_survey *survey, const struct td_sighting *sighting,
				 struct td_inlined_tests *tests)
{
	const struct td_replay_thread *thread = &survey->threads.items[sighting->thread];
	TD_AUTO_VEC struct td_calls frames = { 0 };
	struct td_call_filter filter = { sighting->index, sighting->index + 1 };
	struct td_inlining level;
	TD_TRY(td_frames_collect(thread, &filter, &frames, NULL));
	TD_TRY(td_place_inlining(survey->trace, sighting->tag, &level));
	uint64_t end = frames.count ? td_vec_last(&frames)->end : thread->instructions;
	return td_vec_push(tests, (struct td_inlined_test){ { thread, sighting->index, end },
							    level.function });
}

// A test ends where its host first runs other code, after the last of its own.
static struct td_error *add_tests(struct td_survey *survey, const struct td_sightings *sightings,
				  struct td_inlined_tests *tests)
{
	TD_CLEANUP(td_map_free) struct td_map begun = { 0 };
	uint32_t current = 0;
	uint64_t frame_end = 0;
	td_vec_each (sighting, sightings) {
		struct td_stint *stint = current ? &td_vec_last(tests)->stint : NULL;
		if (stint && stint->thread->id == sighting->thread)
			stint->end = sighting->tag == current ? frame_end :
								TD_MIN(stint->end, sighting->index);
		if (sighting->tag == NO_TEST || td_map_get(&begun, sighting->tag) != TD_NONE)
			continue;
		TD_TRY(td_map_put(&begun, sighting->tag, true));
		TD_TRY(add_test(survey, sighting, tests));
		current = sighting->tag;
		frame_end = td_vec_last(tests)->stint.end;
	}
	return NULL;
}

struct td_error *td_inlined_tests_find(struct td_survey *survey, bool is_lenient,
				       struct td_inlined_tests *tests)
{
	TD_CLEANUP(search_deinit) struct search search = { survey };
	td_vec_each (ran, &survey->blocks) {
		const struct td_block *block = td_trace_block(survey->trace, ran->number);
		bool is_own = false;
		if (ran->number && ran->hits == 1)
			TD_TRY(td_survey_is_own(survey, block->function, &is_own));
		if (is_own)
			TD_TRY(note_block(&search, block, is_lenient));
	}
	TD_AUTO_LOOKOUT struct td_lookout lookout = { survey, judge_block, &search };
	TD_AUTO_VEC struct td_sightings sightings = { 0 };
	TD_TRY(td_lookout_all(&lookout, MAX_SIGHTINGS, &sightings));
	return add_tests(survey, &sightings, tests);
}
