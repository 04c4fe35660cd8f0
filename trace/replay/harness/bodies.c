#include "trace/replay/harness/bodies.h"

#include "base/text.h"

// Fewer callees than this do not make a harness's loop, and a deeper function is not one.
#define MIN_LOOP_CHILDREN 3
#define MAX_LOOP_DEPTH 3
#define MAX_ANCESTORS 64

struct paths {
	struct td_survey *survey;
	TD_VEC(struct td_context_row) contexts;
};

static void paths_deinit(struct paths *paths)
{
	td_vec_free(&paths->contexts);
}

static uint32_t function_of(const struct paths *paths, const struct td_context_row *context)
{
	return paths->survey->row_functions.items[context->row];
}

static const struct td_context_row *parent_of(const struct paths *paths,
					      const struct td_context_row *context)
{
	return context->parent < paths->contexts.count ? &paths->contexts.items[context->parent] :
							 NULL;
}

// Whether a runner called it, with no own code between them.
static struct td_error *is_run_by(const struct paths *paths, const struct td_context_row *context,
				  const char *runner, bool *ret)
{
	bool is_own = false;
	*ret = false;
	for (int i = 0; i < MAX_ANCESTORS && !is_own && !*ret; i++) {
		context = parent_of(paths, context);
		if (!context)
			break;
		*ret = td_survey_is_named(paths->survey, function_of(paths, context), runner);
		TD_TRY(td_survey_is_own(paths->survey, function_of(paths, context), &is_own));
	}
	return NULL;
}

struct td_error *td_bodies_of_framework(struct td_survey *survey,
					const struct td_framework *framework, struct td_map *bodies)
{
	const char *named = framework->runs_one ? framework->runner : framework->body;
	if (named) {
		td_vec_each (function, &survey->functions) {
			if (td_name_matches(td_survey_name(survey, *function), named))
				TD_TRY(td_map_put(bodies, *function, true));
		}
		return NULL;
	}
	TD_CLEANUP(paths_deinit) struct paths paths = { survey };
	TD_TRY(td_trace_read_array(survey->trace, "contexts", &paths.contexts));
	td_vec_each (context, &paths.contexts) {
		uint32_t function = function_of(&paths, context);
		bool is_body;
		TD_TRY(td_survey_is_own(survey, function, &is_body));
		if (is_body)
			TD_TRY(is_run_by(&paths, context, framework->runner, &is_body));
		if (is_body && !td_survey_is_named(survey, function, td_fixture_names))
			TD_TRY(td_map_put(bodies, function, true));
	}
	return NULL;
}

// Notes the functions that some block calls directly, and those that call through a pointer.
static struct td_error *read_calls(struct td_survey *survey, struct td_map *called,
				   struct td_map *dispatchers)
{
	td_vec_each (ran, &survey->blocks) {
		const struct td_block *block = td_trace_block(survey->trace, ran->number);
		if (block->exit == TD_EXIT_INDIRECT_CALL)
			TD_TRY(td_map_put(dispatchers, block->function, true));
		if (!ran->number || (block->exit != TD_EXIT_CALL && block->exit != TD_EXIT_JUMP))
			continue;
		uint32_t target;
		TD_TRY(td_block_target(survey->trace, block, &target));
		if (td_trace_block(survey->trace, target)->is_entry)
			TD_TRY(td_map_put(called, td_trace_block(survey->trace, target)->function,
					  true));
	}
	return NULL;
}

// How many own functions lead to it, itself too.
static struct td_error *own_depth(const struct paths *paths, const struct td_context_row *context,
				  unsigned *ret)
{
	*ret = 0;
	for (int i = 0; context && i < MAX_ANCESTORS; i++, context = parent_of(paths, context)) {
		bool is_own;
		TD_TRY(td_survey_is_own(paths->survey, function_of(paths, context), &is_own));
		*ret += is_own;
	}
	return NULL;
}

// A test of a loop is own, runs once, and is reached only through a pointer.
static struct td_error *is_loop_child(const struct paths *paths,
				      const struct td_context_row *context,
				      const struct td_map *called, const struct td_map *dispatchers,
				      bool *ret)
{
	const struct td_context_row *parent = parent_of(paths, context);
	uint32_t function = function_of(paths, context);
	*ret = parent && paths->survey->profile.items[context->row].calls == 1 &&
	       td_map_get(called, function) == TD_NONE &&
	       td_map_get(dispatchers, function_of(paths, parent)) != TD_NONE &&
	       !td_survey_is_named(paths->survey, function, td_fixture_names);
	if (*ret)
		TD_TRY(td_survey_is_own(paths->survey, function, ret));
	unsigned depth = 0;
	if (*ret)
		TD_TRY(own_depth(paths, parent, &depth));
	*ret = depth && depth <= MAX_LOOP_DEPTH;
	return NULL;
}

static struct td_error *add_loop_children(const struct paths *paths, struct td_map *bodies)
{
	TD_CLEANUP(td_map_free) struct td_map called = { 0 };
	TD_CLEANUP(td_map_free) struct td_map dispatchers = { 0 };
	TD_CLEANUP(td_map_free) struct td_map counts = { 0 }; // by the parent's function
	TD_AUTO_VEC TD_VEC(const struct td_context_row *) children = { 0 };
	TD_TRY(read_calls(paths->survey, &called, &dispatchers));
	uint32_t most = MIN_LOOP_CHILDREN - 1, loop = TD_NONE;
	td_vec_each (context, &paths->contexts) {
		bool is_child;
		TD_TRY(is_loop_child(paths, context, &called, &dispatchers, &is_child));
		if (!is_child)
			continue;
		uint32_t parent = function_of(paths, parent_of(paths, context));
		uint32_t count = td_map_get(&counts, parent) + 1 ?: 1;
		TD_TRY(td_map_put(&counts, parent, count));
		TD_TRY(td_vec_push(&children, context));
		if (count > most)
			most = count, loop = parent;
	}
	td_vec_each (child, &children) {
		if (function_of(paths, parent_of(paths, *child)) == loop)
			TD_TRY(td_map_put(bodies, function_of(paths, *child), true));
	}
	return NULL;
}

bool td_may_be_test(const char *function, const char *file, bool is_lenient)
{
	if (!is_lenient)
		return td_name_matches(function, td_test_names);
	return function && file && td_name_matches(td_base_name(file), "*test*|*Test*") &&
	       !td_name_matches(function, "*main|run*|Run*|*uite*|*_all|all_*|*::*|_*") &&
	       !td_name_matches(function, td_fixture_names);
}

// A function that runs more than once is a helper.
static struct td_error *is_lone_test(struct td_survey *survey, uint32_t row, bool is_lenient,
				     bool *ret)
{
	const struct td_profile_row *profile = &survey->profile.items[row];
	*ret = profile->calls == 1;
	if (*ret)
		TD_TRY(td_survey_is_own(survey, survey->row_functions.items[row], ret));
	struct td_place place = { 0 };
	if (*ret)
		TD_TRY(td_place_find(survey->trace, profile->module, profile->entry, &place));
	*ret = td_may_be_test(place.function, place.file, is_lenient);
	return NULL;
}

struct td_error *td_bodies_guess(struct td_survey *survey, bool is_lenient, struct td_map *bodies)
{
	TD_CLEANUP(paths_deinit) struct paths paths = { survey };
	TD_TRY(td_trace_read_array(survey->trace, "contexts", &paths.contexts));
	TD_TRY(add_loop_children(&paths, bodies));
	if (bodies->count)
		return NULL;
	// One that calls others named as tests are is a suite.
	TD_CLEANUP(td_map_free) struct td_map suites = { 0 };
	TD_AUTO_VEC TD_VEC(uint32_t) named = { 0 };
	td_vec_each (context, &paths.contexts) {
		uint32_t function = function_of(&paths, context);
		bool is_test;
		TD_TRY(is_lone_test(survey, context->row, is_lenient, &is_test));
		if (!is_test)
			continue;
		TD_TRY(td_vec_push(&named, function));
		if (!is_lenient && parent_of(&paths, context))
			TD_TRY(td_map_put(&suites, function_of(&paths, parent_of(&paths, context)),
					  true));
	}
	td_vec_each (function, &named) {
		if (td_map_get(&suites, *function) == TD_NONE)
			TD_TRY(td_map_put(bodies, *function, true));
	}
	return NULL;
}

static struct td_error *add_processes(const struct td_survey *survey, enum td_rule_role role,
				      const struct td_map *exempt, struct td_map *pids)
{
	for (const struct td_rule *rule = td_rules; rule < td_rules + td_rule_count; rule++) {
		for (size_t i = 0; rule->role == role && i < survey->profile.count; i++) {
			uint64_t pid = survey->threads.items[survey->profile.items[i].thread].pid;
			if (td_survey_is_named(survey, survey->row_functions.items[i],
					       rule->function) &&
			    td_map_get(exempt, pid) == TD_NONE)
				TD_TRY(td_map_put(pids, pid, true));
		}
	}
	return NULL;
}

struct td_error *td_death_tests_find(const struct td_survey *survey, struct td_map *pids)
{
	TD_CLEANUP(td_map_free) struct td_map parents = { 0 };
	TD_TRY(add_processes(survey, TD_RULE_WAITS, &(struct td_map){ 0 }, &parents));
	return add_processes(survey, TD_RULE_MAY_DIE, &parents, pids);
}
