#include "trace/replay/outcome/tests.h"

#include "base/search.h"
#include "trace/replay/goroutines.h"
#include "trace/replay/harness/bodies.h"
#include "trace/replay/harness/inlined_tests.h"
#include "trace/replay/harness/outer_calls.h"
#include "trace/replay/outcome/test_helpers.h"
#include "trace/replay/outcome/test_names.h"
#include "trace/replay/own.h"
#include "trace/replay/stack/backtrace.h"
#include "trace/replay/time.h"

// A goroutine may be switched out so often before it reaches its test's function.
#define MAX_STRETCHES_TO_BODY 16
#define MAX_INLINED_FRAMES 32
#define MAX_OWN_CODE_TO_TESTS 10

struct cutter {
	struct td_survey survey;
	struct td_tests *tests;
	struct td_map goroutines;	      // those that were looked through
	struct td_map death_tests;	      // pids
	const struct td_framework *framework; // the one being looked for, or NULL
};

static void cutter_deinit(struct cutter *cutter)
{
	td_survey_deinit(&cutter->survey);
	td_map_free(&cutter->goroutines);
	td_map_free(&cutter->death_tests);
}

// `function` has the instruction at `body`.
static struct td_error *add_test(struct cutter *cutter, struct td_stint stint, const char *function,
				 uint64_t body)
{
	if (td_map_get(&cutter->death_tests, stint.thread->pid) != TD_NONE)
		return NULL;
	TD_TRY(td_vec_push(&cutter->tests->list,
			   (struct td_test){ .framework = cutter->framework }));
	struct td_test *test = td_vec_last(&cutter->tests->list);
	TD_TRY(td_vec_push(&test->ranges,
			   (struct td_test_range){ *stint.thread, stint.start, stint.end }));
	return td_test_name_make(cutter->framework, function, stint.thread, body, &test->name);
}

// Tags the code of a test's own function. Rust inlines that into one of its library.
static struct td_error *judge_body(void *context, const struct td_block *block, uint32_t *tag)
{
	struct cutter *cutter = context;
	struct td_survey *survey = &cutter->survey;
	const char *name = td_survey_name(survey, block->function);
	if (cutter->framework->body) {
		*tag = block->is_entry && td_name_matches(name, cutter->framework->body);
		return NULL;
	}
	uint32_t module = td_trace_region(survey->trace, block)->module;
	if (!td_is_own_module(survey->trace, module) ||
	    (!cutter->framework->head && td_name_matches(name, td_fixture_names)))
		return NULL;
	bool is_own;
	TD_TRY(td_survey_is_own(survey, block->function, &is_own));
	struct td_place place;
	TD_TRY(td_block_place(survey->trace, block, &place));
	for (struct td_inlining level = { NULL, place.file, 0, place.inlining };
	     !is_own && level.parent;) {
		const char *file = level.call_file;
		TD_TRY(td_place_inlining(survey->trace, level.parent, &level));
		is_own = td_is_own_frame(survey->trace, module, file, level.function);
	}
	*tag = is_own;
	return NULL;
}

// The outermost own function at the end of a block: its real one, or one inlined there.
static struct td_error *name_body(struct cutter *cutter, const struct td_sighting *body,
				  const char **ret)
{
	struct td_survey *survey = &cutter->survey;
	const struct td_block *block = td_trace_block(survey->trace, body->block);
	bool is_own;
	TD_TRY(td_survey_is_own(survey, block->function, &is_own));
	*ret = td_survey_name(survey, block->function);
	if (is_own || cutter->framework->body)
		return NULL;
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { .limit = MAX_INLINED_FRAMES };
	TD_TRY(td_backtrace_at(&survey->threads.items[body->thread], body->index + block->count - 1,
			       &stack));
	for (size_t i = 0; i < stack.frames.count && stack.frames.items[i].is_inlined; i++)
		*ret = stack.frames.items[i].is_own ? stack.frames.items[i].function : *ret;
	return NULL;
}

// Looks through a call of the runner, and on through its goroutine if it is one's.
static struct td_error *find_body(struct cutter *cutter, struct td_lookout *lookout,
				  struct td_stint stint, struct td_sightings *body)
{
	const struct td_goroutines *goroutines;
	TD_TRY(td_goroutines_get(cutter->survey.trace, &goroutines));
	const struct td_stretch *stretch = td_stretch_at(goroutines, stint.thread->id, stint.start);
	if (!stretch)
		return td_lookout_forward(lookout, stint, 1, body);
	// The runner's frame comes again after each switch.
	if (td_map_get(&cutter->goroutines, stretch->goroutine) != TD_NONE)
		return NULL;
	TD_TRY(td_map_put(&cutter->goroutines, stretch->goroutine, true));
	for (int i = 0; i < MAX_STRETCHES_TO_BODY && !body->count; i++) {
		stint = (struct td_stint){ &goroutines->threads.items[stretch->thread],
					   i ? stretch->start : stint.start,
					   stretch->start + stretch->count };
		TD_TRY(td_lookout_forward(lookout, stint, 1, body));
		if (stretch->next == TD_NONE)
			break;
		stretch = &goroutines->stretches.items[stretch->next];
	}
	return NULL;
}

// `bodies` are the tests' functions or, if the framework has one, its runner of one test.
static struct td_error *add_calls(struct cutter *cutter, const struct td_map *bodies)
{
	struct td_survey *survey = &cutter->survey;
	TD_AUTO_VEC struct td_outer_calls calls = { 0 };
	TD_AUTO_LOOKOUT struct td_lookout lookout = { survey, judge_body, cutter };
	TD_TRY(td_outer_calls_find(survey, bodies, &calls));
	struct td_stint last = { 0 };
	td_vec_each (call, &calls) {
		const char *function = td_survey_name(survey, call->function);
		if (call->stint.start < last.end && call->stint.thread->id == last.thread->id)
			continue;
		if (!cutter->framework || !cutter->framework->runs_one) {
			TD_TRY(td_call_follow_tail(call));
			last = call->stint;
			TD_TRY(add_test(cutter, call->stint, function, call->stint.start));
			continue;
		}
		TD_AUTO_VEC struct td_sightings body = { 0 };
		TD_TRY(find_body(cutter, &lookout, call->stint, &body));
		if (!body.count)
			continue;
		TD_TRY(name_body(cutter, body.items, &function));
		TD_TRY(add_test(cutter, call->stint, function, body.items->index));
	}
	return NULL;
}

static struct td_error *cut_by_framework(struct cutter *cutter)
{
	bool has_run = false;
	td_vec_each (function, &cutter->survey.functions)
		has_run |=
			td_survey_is_named(&cutter->survey, *function, cutter->framework->runner);
	if (!has_run)
		return NULL;
	cutter->tests->framework = cutter->tests->framework ?: cutter->framework->name;
	TD_CLEANUP(td_map_free) struct td_map bodies = { 0 };
	TD_TRY(td_bodies_of_framework(&cutter->survey, cutter->framework, &bodies));
	return add_calls(cutter, &bodies);
}

static int compare_ranges(const void *a, const void *b)
{
	const struct td_test_range *x = a, *y = b;
	return TD_COMPARE(x->thread.id, y->thread.id) ?:
		       TD_COMPARE(x->start, y->start) ?:
							TD_COMPARE(y->end, x->end);
}

static struct td_error *gather_ranges(struct td_tests *tests)
{
	tests->ranges.count = 0;
	td_vec_each (test, &tests->list) {
		td_vec_each (range, &test->ranges)
			TD_TRY(td_vec_push(&tests->ranges, *range));
	}
	td_vec_sort(&tests->ranges, compare_ranges);
	return NULL;
}

// Functions that only happen to be named as tests are make up little of what own code ran.
static struct td_error *drop_if_implausible(struct cutter *cutter)
{
	struct td_survey *survey = &cutter->survey;
	TD_CLEANUP(td_map_free) struct td_map threads = { 0 };
	uint64_t in_tests = 0, in_own_code = 0;
	td_vec_each (test, &cutter->tests->list) {
		in_tests += test->ranges.items->end - test->ranges.items->start;
		TD_TRY(td_map_put(&threads, test->ranges.items->thread.id, true));
	}
	for (size_t i = 0; i < survey->profile.count; i++) {
		bool is_own = false;
		if (td_map_get(&threads, survey->profile.items[i].thread) != TD_NONE)
			TD_TRY(td_survey_is_own(survey, survey->row_functions.items[i], &is_own));
		in_own_code += is_own ? survey->profile.items[i].self_instructions : 0;
	}
	if (in_tests < in_own_code / MAX_OWN_CODE_TO_TESTS)
		td_tests_deinit(cutter->tests);
	return NULL;
}

static struct td_error *cut_by_guess(struct cutter *cutter, bool is_lenient)
{
	TD_CLEANUP(td_map_free) struct td_map bodies = { 0 };
	TD_AUTO_VEC struct td_inlined_tests inlined = { 0 };
	TD_TRY(td_bodies_guess(&cutter->survey, is_lenient, &bodies));
	TD_TRY(add_calls(cutter, &bodies));
	TD_TRY(td_inlined_tests_find(&cutter->survey, is_lenient, &inlined));
	// What is inlined into a test is part of it.
	TD_TRY(gather_ranges(cutter->tests));
	td_vec_each (test, &inlined) {
		if (td_tests_at(cutter->tests, test->stint.thread->id, test->stint.start) ==
		    TD_NONE)
			TD_TRY(add_test(cutter, test->stint, test->function, test->stint.start));
	}
	return drop_if_implausible(cutter);
}

static int compare_places(const void *a, const void *b)
{
	const struct td_test *x = a, *y = b;
	return compare_ranges(x->ranges.items, y->ranges.items);
}

// Until the tests are named, a key is a time.
static int compare_times(const void *a, const void *b)
{
	const struct td_test *x = a, *y = b;
	return TD_COMPARE(x->key, y->key) ?: compare_places(a, b);
}

// Each has one range so far. One that reaches into the next ends there.
static struct td_error *put_in_order(struct td_tests *tests)
{
	td_vec_sort(&tests->list, compare_places);
	bool has_one_thread = tests->list.items->ranges.items->thread.id ==
			      td_vec_last(&tests->list)->ranges.items->thread.id;
	td_vec_each (test, &tests->list) {
		struct td_test_range *range = test->ranges.items;
		const struct td_test_range *next =
			test < td_vec_last(&tests->list) ? test[1].ranges.items : NULL;
		if (next && next->thread.id == range->thread.id)
			range->end = TD_MIN(range->end, next->start);
		if (!has_one_thread)
			TD_TRY(td_time_of(&range->thread, range->start, &test->key));
	}
	td_vec_sort(&tests->list, compare_times);
	for (uint32_t i = 0; i < tests->list.count; i++)
		tests->list.items[i].ranges.items->test = i;
	return NULL;
}

struct td_error *td_tests_find(struct td_trace *trace, struct td_tests *tests)
{
	TD_CLEANUP(cutter_deinit) struct cutter cutter = { .tests = tests };
	TD_TRY(td_survey_take(trace, &cutter.survey));
	TD_TRY(td_death_tests_find(&cutter.survey, &cutter.death_tests));
	for (size_t i = 0; i < td_framework_count; i++) {
		cutter.framework = &td_frameworks[i];
		TD_TRY(cut_by_framework(&cutter));
	}
	cutter.framework = NULL;
	for (int is_lenient = 0; is_lenient < 2 && !tests->framework && !tests->list.count;
	     is_lenient++)
		TD_TRY(cut_by_guess(&cutter, is_lenient));
	if (!tests->list.count)
		return NULL;
	TD_TRY(put_in_order(tests));
	TD_TRY(gather_ranges(tests));
	TD_TRY(td_test_names_finish(trace, tests));
	TD_TRY(td_test_helpers_add(&cutter.survey, tests));
	return gather_ranges(tests);
}

void td_tests_deinit(struct td_tests *tests)
{
	td_vec_each (test, &tests->list) {
		free(test->name);
		td_vec_free(&test->ranges);
	}
	td_vec_free(&tests->list);
	td_vec_free(&tests->ranges);
}

const struct td_test_range *td_tests_range_from(const struct td_tests *tests, uint32_t thread,
						uint64_t index)
{
	const struct td_test_range *ranges = tests->ranges.items;
	size_t before = td_count_leading(
		i, tests->ranges.count,
		(TD_COMPARE(ranges[i].thread.id, thread) ?: TD_COMPARE(ranges[i].end, index)) <= 0);
	return before < tests->ranges.count && ranges[before].thread.id == thread ?
		       &ranges[before] :
		       NULL;
}

uint32_t td_tests_at(const struct td_tests *tests, uint32_t thread, uint64_t index)
{
	const struct td_test_range *range = td_tests_range_from(tests, thread, index);
	return range && range->start <= index ? range->test : TD_NONE;
}
