#include "trace/replay/outcome/test_helpers.h"

#include "trace/replay/goroutines.h"
#include "trace/replay/time.h"

// Each costs the decoding of a few segments.
#define MAX_HELPER_THREADS 1000

// Where `other` was at the time of an instruction; TD_OUTSIDE if it was not alive, or without
// times.
static struct td_error *find_same_time(uint64_t tsc, const struct td_replay_thread *other,
				       uint64_t *ret)
{
	const struct td_clock *clock = &other->trace->bundle.clock;
	struct td_piece first, last;
	*ret = TD_OUTSIDE;
	if (!tsc || !clock->time_mult || !td_piece_at(other, 0, &first) || !first.tsc ||
	    first.tsc > tsc || !td_piece_at(other, other->instructions - 1, &last))
		return NULL;
	uint64_t index;
	TD_TRY(td_time_find(other, td_clock_to_ns(clock, tsc), &index));
	*ret = index < other->instructions ? index : TD_OUTSIDE;
	return NULL;
}

static bool is_home(const struct td_tests *tests, const struct td_test_range *range)
{
	return tests->list.items[range->test].ranges.items->thread.id == range->thread.id;
}

struct td_error *td_tests_meanwhile(const struct td_tests *tests,
				    const struct td_replay_thread *thread, uint64_t index,
				    uint32_t *ret)
{
	uint64_t tsc = 0;
	*ret = TD_NONE;
	if (tests->ranges.count)
		TD_TRY(td_time_of(thread, index, &tsc));
	uint32_t found = TD_NONE, looked_at = thread->id;
	td_vec_each (range, &tests->ranges) {
		if (range->thread.id == looked_at || range->thread.id == thread->id ||
		    !is_home(tests, range))
			continue;
		looked_at = range->thread.id;
		uint64_t there;
		TD_TRY(find_same_time(tsc, &range->thread, &there));
		// It may have been waiting, in the instruction before.
		uint32_t test =
			td_tests_at(tests, looked_at, there - (there && there != TD_OUTSIDE));
		if (test != TD_NONE && found != TD_NONE)
			return NULL;
		found = test == TD_NONE ? found : test;
	}
	*ret = found;
	return NULL;
}

// A thread is a test's from its start until that test ends.
static struct td_error *add_thread(struct td_tests *tests, const struct td_replay_thread *thread)
{
	uint32_t number;
	TD_TRY(td_tests_meanwhile(tests, thread, 0, &number));
	if (number == TD_NONE)
		return NULL;
	struct td_test *test = &tests->list.items[number];
	uint64_t tsc, end;
	TD_TRY(td_time_of(&test->ranges.items->thread, test->ranges.items->end - 1, &tsc));
	TD_TRY(find_same_time(tsc, thread, &end));
	end = TD_MIN(end, thread->instructions);
	return end ? td_vec_push(&test->ranges, (struct td_test_range){ *thread, 0, end, number }) :
		     NULL;
}

// A test has its own goroutine from where it began, and those that it started.
static struct td_error *add_goroutines(const struct td_goroutines *goroutines,
				       struct td_tests *tests)
{
	TD_CLEANUP(td_map_free) struct td_map owners = { 0 };
	td_vec_each (test, &tests->list) {
		struct td_test_range first = *test->ranges.items;
		const struct td_stretch *stretch =
			td_stretch_at(goroutines, first.thread.id, first.start);
		if (!stretch || td_map_get(&owners, stretch->goroutine) != TD_NONE)
			continue;
		TD_TRY(td_map_put(&owners, stretch->goroutine, first.test));
		test->ranges.count = 0;
	}
	// The tests' own come first. Then a creator comes before those that it created.
	for (int is_created = 0; is_created < 2; is_created++) {
		for (uint32_t i = 0; i < goroutines->all.count; i++) {
			const struct td_goroutine *goroutine = &goroutines->all.items[i];
			uint32_t owner = td_map_get(&owners, i);
			if (is_created)
				owner = owner == TD_NONE ? td_map_get(&owners, goroutine->creator) :
							   TD_NONE;
			if (owner == TD_NONE)
				continue;
			TD_TRY(td_map_put(&owners, i, owner));
			td_goroutine_each_stretch (stretch, goroutines, goroutine)
				TD_TRY(td_vec_push(
					&tests->list.items[owner].ranges,
					(struct td_test_range){
						goroutines->threads.items[stretch->thread],
						stretch->start, stretch->start + stretch->count,
						owner }));
		}
	}
	return NULL;
}

struct td_error *td_test_helpers_add(struct td_survey *survey, struct td_tests *tests)
{
	const struct td_goroutines *goroutines;
	TD_TRY(td_goroutines_get(survey->trace, &goroutines));
	if (goroutines->all.count)
		return add_goroutines(goroutines, tests);
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	for (size_t i = 0; i < survey->profile.count && seen.count < MAX_HELPER_THREADS; i++) {
		uint32_t thread = survey->profile.items[i].thread;
		bool is_own;
		TD_TRY(td_survey_is_own(survey, survey->row_functions.items[i], &is_own));
		if (!is_own || td_map_get(&seen, thread) != TD_NONE ||
		    td_tests_range_from(tests, thread, 0))
			continue;
		TD_TRY(td_map_put(&seen, thread, true));
		TD_TRY(add_thread(tests, &survey->threads.items[thread]));
	}
	return NULL;
}
