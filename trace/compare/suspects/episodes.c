#include "trace/compare/suspects/episodes.h"

#include "trace/compare/pairing.h"

#define MAX_FAILING_TESTS 5
#define MAX_PASSING_TESTS 400
#define MAX_THREADS 8 // of one test
// The instructions of passing tests that are read, in all and at least for each one that is.
#define PASSING_BUDGET 16000000
#define LEAST_PASSING_SHARE 100000
// A run that fails sooner than this is compared whole, unless its framework is known.
#define SHORT_RUN 8000000

struct chooser {
	struct td_episodes *episodes;
	const struct td_own_sites *sites;
	const struct td_tests *tests;
};

// The test's ranges in its `rank`th thread. Empty if it has no such thread.
static struct td_passage passage_of(const struct td_test *test, unsigned rank)
{
	uint32_t threads[MAX_THREADS];
	unsigned count = 0;
	struct td_passage passage = { .test = test };
	td_vec_each (range, &test->ranges) {
		unsigned at = 0;
		while (at < count && threads[at] != range->thread.id)
			at++;
		if (at == count && count <= rank)
			threads[count++] = range->thread.id;
		if (at != rank)
			continue;
		if (!passage.end)
			passage = (struct td_passage){ range->thread, range->start, 0, test };
		passage.end = TD_MAX(passage.end, range->end);
	}
	return passage;
}

static const struct td_test *find_twin(const struct td_tests *tests, const struct td_test *test)
{
	td_vec_each (twin, &tests->list) {
		if (twin->key == test->key)
			return twin;
	}
	return NULL;
}

// Takes at most `*budget` instructions, and lowers that by what it took.
static struct td_error *add_test(struct chooser *chooser, uint32_t number, uint64_t *budget)
{
	const struct td_test *test = &chooser->tests->list.items[number];
	for (unsigned rank = 0; rank < MAX_THREADS && *budget; rank++) {
		struct td_episode episode = { { passage_of(test, rank) },
					      number,
					      test->has_failed };
		struct td_passage *passage = &episode.runs[TD_FAILING_RUN];
		if (!passage->end)
			break;
		passage->end = passage->start + TD_MIN(passage->end - passage->start, *budget);
		*budget -= passage->end - passage->start;
		for (enum td_run_role role = TD_BASELINE; role < TD_RUN_ROLES; role++) {
			const struct td_test *twin =
				find_twin(&chooser->episodes->tests[role], test);
			if (twin)
				episode.runs[role] = passage_of(twin, rank);
		}
		TD_TRY(td_vec_push(&chooser->episodes->list, episode));
	}
	return NULL;
}

// Neighbours tend to run the same code, so they tell most.
static struct td_error *add_passing_tests(struct chooser *chooser, uint32_t failing)
{
	size_t count = chooser->tests->list.count, taken = 0;
	uint64_t left = PASSING_BUDGET;
	for (size_t turn = 2; turn < 2 * count && left && taken < MAX_PASSING_TESTS; turn++) {
		size_t number = turn % 2 ? failing + turn / 2 : failing - turn / 2;
		if (number >= count || chooser->tests->list.items[number].has_failed)
			continue;
		uint64_t share = TD_MAX(left / (count - taken), LEAST_PASSING_SHARE);
		taken++;
		uint64_t given = TD_MIN(share, left), rest = given;
		TD_TRY(add_test(chooser, (uint32_t)number, &rest));
		left -= given - rest;
	}
	return NULL;
}

static struct td_error *add_tests(struct chooser *chooser, const struct td_failures *failures)
{
	for (enum td_run_role role = TD_BASELINE; role < TD_RUN_ROLES; role++) {
		if (chooser->sites->runs[role].trace)
			TD_TRY(td_tests_find(chooser->sites->runs[role].trace,
					     &chooser->episodes->tests[role]));
	}
	TD_TRY(add_passing_tests(chooser, failures->list.items[0].test));
	uint32_t taken[MAX_FAILING_TESTS], count = 0;
	td_vec_each (failure, &failures->list) {
		bool is_new = failure->test != TD_NONE && count < MAX_FAILING_TESTS;
		for (uint32_t i = 0; i < count; i++)
			is_new &= taken[i] != failure->test;
		if (!is_new)
			continue;
		uint64_t budget = UINT64_MAX;
		TD_TRY(add_test(chooser, failure->test, &budget));
		taken[count++] = failure->test;
	}
	return NULL;
}

static struct td_error *add_thread(struct td_episodes *episodes,
				   const struct td_replay_thread *thread)
{
	struct td_episode episode = { { { *thread, 0, thread->instructions } }, TD_NONE, true };
	return td_vec_push(&episodes->list, episode);
}

// Finds the episodes' threads in a baseline.
static struct td_error *pair_threads(struct chooser *chooser, enum td_run_role role)
{
	struct td_episodes *episodes = chooser->episodes;
	const struct td_sited_run *runs = chooser->sites->runs;
	TD_AUTO_VEC struct td_strand_pairs pairs = { 0 };
	TD_TRY(td_threads_pair(runs[TD_FAILING_RUN].trace, runs[role].trace, &pairs));
	td_vec_each (pair, &pairs) {
		if (!td_strand_exists(&pair->here) || !td_strand_exists(&pair->there))
			continue;
		td_vec_each (episode, &episodes->list) {
			if (episode->runs[TD_FAILING_RUN].thread.id == pair->here.thread.id)
				episode->runs[role] =
					(struct td_passage){ pair->there.thread, 0,
							     pair->there.thread.instructions };
		}
	}
	return NULL;
}

// The thread that failed, and others of its process.
static struct td_error *add_threads(struct chooser *chooser, const struct td_replay_thread *failing)
{
	TD_AUTO_VEC struct td_replay_threads threads = { 0 };
	TD_TRY(td_trace_threads(failing->trace, &threads));
	TD_TRY(add_thread(chooser->episodes, failing));
	td_vec_each (thread, &threads) {
		if (thread->pid == failing->pid && thread->id != failing->id &&
		    thread->instructions && chooser->episodes->list.count < MAX_THREADS)
			TD_TRY(add_thread(chooser->episodes, thread));
	}
	for (enum td_run_role role = TD_BASELINE; role < TD_RUN_ROLES; role++) {
		if (chooser->sites->runs[role].trace)
			TD_TRY(pair_threads(chooser, role));
	}
	return NULL;
}

struct td_error *td_episodes_choose(struct td_episodes *episodes, const struct td_own_sites *sites,
				    const struct td_tests *tests,
				    const struct td_failures *failures)
{
	struct chooser chooser = { episodes, sites, tests };
	const struct td_failure *first = &failures->list.items[0];
	if (first->test != TD_NONE && (tests->framework || first->at.index > SHORT_RUN))
		return add_tests(&chooser, failures);
	return add_threads(&chooser, &first->at.thread);
}

void td_episodes_deinit(struct td_episodes *episodes)
{
	td_vec_free(&episodes->list);
	for (enum td_run_role role = 0; role < TD_RUN_ROLES; role++)
		td_tests_deinit(&episodes->tests[role]);
}
