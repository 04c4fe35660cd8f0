#include "trace/compare/survey.h"

#include "trace/compare/pairing.h"
#include "trace/compare/path.h"
#include "trace/replay/outcome/failures.h"
#include "trace/replay/places.h"
#include "trace/replay/search/target.h"

static struct td_strand *side_of(struct td_strand_pair *pair, bool is_there)
{
	return is_there ? &pair->there : &pair->here;
}

// The thread or the goroutine of a run's first failure. It stays zero if the run has none.
static struct td_error *find_failing(struct td_trace *trace, bool by_goroutine,
				     struct td_strand *ret)
{
	TD_CLEANUP(td_tests_deinit) struct td_tests tests = { 0 };
	TD_CLEANUP(td_failures_deinit) struct td_failures failures = { 0 };
	TD_TRY(td_tests_find(trace, &tests));
	TD_TRY(td_failures_find(trace, &tests, NULL, 0, &failures));
	if (!failures.list.count || !failures.list.items->at.thread.trace)
		return NULL;
	const struct td_moment *at = &failures.list.items->at;
	const struct td_goroutines *all = NULL;
	if (by_goroutine)
		TD_TRY(td_goroutines_get(trace, &all));
	const struct td_stretch *stretch =
		all ? td_stretch_before(all, at->thread.id, at->index) : NULL;
	*ret = (struct td_strand){ at->thread, .goroutine = stretch ? stretch->goroutine + 1 : 0 };
	return NULL;
}

// The pair that has the strand on one side, and a counterpart; or NULL.
static struct td_strand_pair *find_pair(const struct td_strand_pairs *pairs,
					const struct td_strand *strand, bool is_there)
{
	td_vec_each (pair, pairs) {
		const struct td_strand *each = side_of(pair, is_there);
		if (td_strand_exists(&pair->here) && td_strand_exists(&pair->there) &&
		    each->goroutine == strand->goroutine &&
		    (each->goroutine || each->thread.id == strand->thread.id))
			return pair;
	}
	return NULL;
}

static struct td_error *put_failing_first(struct td_strand_pairs *pairs,
					  const struct td_diff_pair *codes, bool by_goroutine)
{
	struct td_strand failing = { 0 };
	TD_TRY(find_failing(codes->here.trace, by_goroutine, &failing));
	bool is_there = !td_strand_exists(&failing);
	if (is_there)
		TD_TRY(find_failing(codes->there.trace, by_goroutine, &failing));
	struct td_strand_pair *found =
		td_strand_exists(&failing) ? find_pair(pairs, &failing, is_there) : NULL;
	if (!found)
		return NULL;
	struct td_strand_pair first = *found;
	memmove(pairs->items + 1, pairs->items, (size_t)(found - pairs->items) * sizeof(first));
	pairs->items[0] = first;
	return NULL;
}

// What is still missing is a main thread.
static struct td_error *keep_only(struct td_strand_pairs *pairs, const struct td_diff_pair *codes,
				  struct td_strand_pair pair)
{
	if (!td_strand_exists(&pair.here))
		TD_TRY(td_trace_main_thread(codes->here.trace, &pair.here.thread));
	if (!td_strand_exists(&pair.there))
		TD_TRY(td_trace_main_thread(codes->there.trace, &pair.there.thread));
	pairs->count = 0;
	return td_vec_push(pairs, pair);
}

static struct td_error *pair_named(const struct td_diff_survey *survey,
				   const struct td_diff_pair *codes, struct td_strand_pairs *pairs)
{
	struct td_strand_pair named = { survey->here, survey->there };
	bool is_there = !td_strand_exists(&named.here);
	if (td_strand_exists(side_of(&named, !is_there)))
		return keep_only(pairs, codes, named);
	TD_TRY(td_strands_pair(codes, false, pairs));
	const struct td_strand_pair *found = find_pair(pairs, side_of(&named, is_there), is_there);
	return keep_only(pairs, codes, found ? *found : named);
}

// A start is an index in a thread, so it rules out goroutines.
static struct td_error *pair_all(struct td_diff_survey *survey, const struct td_diff_pair *codes,
				 struct td_strand_pairs *pairs)
{
	TD_TRY(td_strands_pair(codes, !survey->has_starts, pairs));
	size_t kept = 0;
	td_vec_each (pair, pairs) {
		survey->unpaired_here += !td_strand_exists(&pair->there);
		survey->unpaired_there += !td_strand_exists(&pair->here);
		if (td_strand_exists(&pair->here) && td_strand_exists(&pair->there))
			pairs->items[kept++] = *pair;
	}
	pairs->count = kept;
	if (kept > 1)
		return put_failing_first(pairs, codes, !survey->has_starts);
	if (kept)
		return NULL;
	survey->unpaired_here = survey->unpaired_there = 0;
	return keep_only(pairs, codes, (struct td_strand_pair){ 0 });
}

// Moves the strand's start to its first block in the function. Without one, the strand is zeroed.
static struct td_error *start_from(struct td_strand *strand, const struct td_target *target)
{
	struct td_trace *trace = strand->thread.trace;
	TD_CLEANUP(td_strand_close) struct td_strand_reader reader = { 0 };
	TD_TRY(td_strand_open(&reader, strand));
	for (;;) {
		struct td_cursor_item item;
		TD_TRY(td_strand_next(&reader, &item));
		if (td_cursor_item_is_end(&item)) {
			*strand = (struct td_strand){ 0 };
			return NULL;
		}
		if (!item.block)
			continue;
		const struct td_block *block = td_trace_block(trace, item.block);
		const struct td_region *region = td_trace_region(trace, block);
		if (td_target_find(target, region->module, block->address - region->bias,
				   block->size)) {
			strand->thread = reader.thread;
			strand->start = item.index;
			return NULL;
		}
	}
}

static struct td_error *keep_those_that_enter(struct td_strand_pairs *pairs, const char *function,
					      struct td_trace *trace, bool is_there)
{
	const char *run = is_there ? "the other trace" : "this trace";
	TD_CLEANUP(td_target_deinit) struct td_target target = { 0 };
	TD_TRY(td_target_resolve(&target, trace, &(struct td_target_name){ .function = function }));
	if (!target.ranges.count)
		return td_error_new(TD_BAD_ARGUMENT, "cannot start from \"%.200s\" in %s: %s",
				    function, run, target.hint ?: "it did not run");
	size_t kept = 0;
	td_vec_each (pair, pairs) {
		TD_TRY(start_from(side_of(pair, is_there), &target));
		if (td_strand_exists(side_of(pair, is_there)))
			pairs->items[kept++] = *pair;
	}
	pairs->count = kept;
	if (kept)
		return NULL;
	return td_error_new(
		TD_BAD_ARGUMENT,
		"cannot start from \"%.200s\": in %s, none of the compared threads enters it",
		function, run);
}

static enum td_diff_start kind_of_start(const struct td_diff_survey *survey,
					const struct td_diff_pair *codes)
{
	uint32_t omissions = codes->here.trace->omissions | codes->there.trace->omissions;
	if (survey->from && !survey->has_starts &&
	    !(omissions & (TD_OMITS_START | TD_OMITS_STRETCHES)))
		return TD_START_SAME;
	return survey->from || survey->has_starts ? TD_START_GIVEN : TD_START_FIND;
}

static struct td_error *choose_pairs(struct td_diff_survey *survey,
				     const struct td_diff_pair *codes,
				     struct td_strand_pairs *pairs)
{
	bool is_named = td_strand_exists(&survey->here) || td_strand_exists(&survey->there);
	TD_TRY(is_named ? pair_named(survey, codes, pairs) : pair_all(survey, codes, pairs));
	if (survey->has_starts) {
		struct td_strand_pair *first = pairs->items;
		pairs->count = 1;
		first->here.start = td_thread_index(&first->here.thread, survey->start);
		first->there.start = td_thread_index(&first->there.thread, survey->against_start);
	}
	if (!survey->from)
		return NULL;
	TD_TRY(keep_those_that_enter(pairs, survey->from, codes->here.trace, false));
	return keep_those_that_enter(pairs, survey->from, codes->there.trace, true);
}

struct td_error *td_diff_survey_run(struct td_diff_survey *survey, struct td_diff_pair *codes)
{
	TD_AUTO_VEC struct td_strand_pairs pairs = { 0 };
	TD_TRY(choose_pairs(survey, codes, &pairs));
	uint64_t limit = survey->limit, instructions = 0;
	td_vec_each (pair, &pairs) {
		TD_TRY(td_vec_push(&survey->comparisons,
				   (struct td_comparison){ pair->here, pair->there,
							   kind_of_start(survey, codes), limit }));
		struct td_comparison *comparison = td_vec_last(&survey->comparisons);
		if (instructions < TD_DIFF_MAX_INSTRUCTIONS) {
			TD_TRY(td_diff_compare(codes, comparison));
		} else {
			comparison->stop = TD_DIFF_TOO_LONG;
			comparison->stop_here =
				(struct td_spot){ pair->here.thread.id, pair->here.start };
			comparison->stop_there =
				(struct td_spot){ pair->there.thread.id, pair->there.start };
		}
		limit -= comparison->divergences.count;
		instructions += comparison->instructions;
	}
	return NULL;
}

void td_diff_survey_deinit(struct td_diff_survey *survey)
{
	td_vec_each (comparison, &survey->comparisons)
		td_comparison_deinit(comparison);
	td_vec_free(&survey->comparisons);
}
