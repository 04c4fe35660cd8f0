#include "trace/compare/suspects/evidence.h"

#include "trace/compare/suspects/reading.h"

static bool holds(const struct td_episode *episode, const struct td_failure *failure)
{
	return failure->at.thread.id == episode->runs[TD_FAILING_RUN].thread.id &&
	       (episode->test == TD_NONE || episode->test == failure->test);
}

// Failures so few steps apart count as one.
#define LEAST_STEPS_APART 3

// `number` is that of the test's first failure, to which its other threads contribute too.
static struct td_error *read_failing(struct td_reading *reading, uint32_t number)
{
	struct td_evidence *evidence = reading->evidence;
	const struct td_tape *tape = &reading->scene.tapes[TD_FAILING_RUN];
	uint32_t from = 0, count = (uint32_t)tape->items.count;
	reading->share = 1;
	td_vec_each (failure, &evidence->failures->list) {
		uint32_t to = td_tape_position(tape, failure->at.index + 1);
		if (!holds(reading->episode, failure) || to <= from ||
		    failure->at.index > tape->passage.end)
			continue;
		if (from &&
		    (reading->episode->test != TD_NONE ||
		     evidence->weighed == TD_WEIGHED_FAILURES ||
		     reading->steps.items[to] - reading->steps.items[from] < LEAST_STEPS_APART))
			continue;
		TD_TRY(td_reading_weigh(reading, from ? evidence->weighed++ : number, from, to));
		from = to;
	}
	if (from)
		return td_reading_pass(reading, from, count);
	reading->share = 0.5;
	return td_reading_weigh(reading, number, 0, count);
}

static uint64_t find_climax(const struct td_reading *reading)
{
	td_vec_each (failure, &reading->evidence->failures->list) {
		if (holds(reading->episode, failure))
			return TD_MAX(failure->at.index,
				      reading->episode->runs[TD_FAILING_RUN].start);
	}
	return reading->episode->runs[TD_FAILING_RUN].end;
}

static struct td_error *read_episode(struct td_reading *reading, const struct td_episode *episode)
{
	struct td_evidence *evidence = reading->evidence;
	bool is_new_test = !reading->episode || reading->episode->test != episode->test;
	reading->episode = episode;
	TD_TRY(td_scene_play(&reading->scene, evidence->sites, episode, find_climax(reading)));
	TD_TRY(td_reading_begin(reading));
	if (!episode->has_failed) {
		evidence->passing_tests += is_new_test;
		return td_reading_pass(reading, 0,
				       (uint32_t)reading->scene.tapes[TD_FAILING_RUN].items.count);
	}
	evidence->failing_tests += is_new_test;
	evidence->weighed += is_new_test;
	if (evidence->failing_tests == 1)
		evidence->is_aligned |= reading->scene.is_aligned;
	return read_failing(reading, evidence->failing_tests - 1);
}

struct td_error *td_evidence_gather(struct td_evidence *evidence)
{
	TD_CLEANUP(td_reading_deinit)
	struct td_reading reading = { evidence, .stand_ins = { evidence->sites },
				      .failure = TD_NONE };
	TD_CLEANUP(td_episodes_deinit) struct td_episodes episodes = { 0 };
	TD_TRY(td_test_functions_name(evidence->tests, evidence->failures,
				      &reading.test_functions));
	TD_TRY(td_stand_ins_load(&reading.stand_ins));
	TD_TRY(td_episodes_choose(&episodes, evidence->sites, evidence->tests, evidence->failures));
	td_vec_each (episode, &episodes.list)
		TD_TRY(read_episode(&reading, episode));
	return td_vec_resize(&evidence->clues, evidence->sites->list.count);
}

void td_evidence_deinit(struct td_evidence *evidence)
{
	td_vec_free(&evidence->clues);
}
