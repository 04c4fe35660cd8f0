#include "trace/compare/pairing.h"

#include "trace/index/arrays.h"

// With more strands than this allows, each is tried only against those near it in order.
#define MAX_CANDIDATES (1 << 18)

struct runner {
	struct td_strand strand;
	TD_VEC(uint64_t) functions; // keys, sorted
	size_t process;		    // its place in the bundle
	uint32_t partner;	    // or TD_NONE
};

struct side {
	const struct td_diff_code *code, *other;
	TD_VEC(struct runner) runners;
};

static void side_deinit(struct side *side)
{
	td_vec_each (runner, &side->runners)
		td_vec_free(&runner->functions);
	td_vec_free(&side->runners);
}

static struct td_error *add_runner(struct side *side, struct td_strand strand)
{
	const struct td_bundle *bundle = &side->code->trace->bundle;
	struct runner runner = { strand, .partner = TD_NONE };
	while (runner.process < bundle->processes.count &&
	       bundle->processes.items[runner.process].pid != strand.thread.pid)
		runner.process++;
	return td_vec_push(&side->runners, runner);
}

static struct td_error *add_function(const struct side *side, struct runner *runner,
				     uint32_t module, uint64_t entry)
{
	const struct td_diff_function *function = td_diff_code_function(side->code, module, entry);
	return function ? td_vec_push(&runner->functions, function->own_key) : NULL;
}

static struct td_error *add_threads(struct side *side, const struct td_map *go_pids)
{
	td_vec_each (thread, &side->code->threads)
		TD_TRY(add_runner(side, (struct td_strand){ *thread }));
	TD_AUTO_VEC TD_VEC(struct td_profile_row) rows = { 0 };
	TD_TRY(td_trace_read_array(side->code->trace, "profile", &rows));
	td_vec_each (row, &rows) {
		if (row->thread >= side->runners.count)
			continue;
		struct runner *runner = &side->runners.items[row->thread];
		if (!td_keys_have(go_pids, runner->strand.thread.pid))
			TD_TRY(add_function(side, runner, row->module, row->entry));
	}
	return NULL;
}

static struct td_error *read_goroutine(const struct side *side, struct runner *runner)
{
	const struct td_trace *trace = side->code->trace;
	TD_CLEANUP(td_strand_close) struct td_strand_reader reader = { 0 };
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	TD_TRY(td_strand_open(&reader, &runner->strand));
	for (;;) {
		struct td_cursor_item item;
		TD_TRY(td_strand_next(&reader, &item));
		if (td_cursor_item_is_end(&item))
			return NULL;
		uint32_t number =
			item.block ? td_trace_block(trace, item.block)->function : TD_NONE;
		if (number == TD_NONE || td_keys_have(&seen, number))
			continue;
		TD_TRY(td_map_put(&seen, number, 0));
		const struct td_function *function = &trace->source.blocks.functions[number];
		TD_TRY(add_function(side, runner, function->module, function->entry));
	}
}

static struct td_error *add_goroutines(struct side *side, const struct td_goroutines *all)
{
	for (uint32_t i = 0; i < all->all.count; i++) {
		const struct td_stretch *first = &all->stretches.items[all->all.items[i].first];
		TD_TRY(add_runner(side, (struct td_strand){ all->threads.items[first->thread],
							    first->start, .goroutine = i + 1 }));
		TD_TRY(read_goroutine(side, td_vec_last(&side->runners)));
	}
	return NULL;
}

static int compare_keys(const void *a, const void *b)
{
	return TD_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

// Tids rise from the pid, and may wrap around.
static int compare_runners(const void *a, const void *b)
{
	const struct runner *x = a, *y = b;
	const struct td_replay_thread *s = &x->strand.thread, *t = &y->strand.thread;
	if (x->process != y->process)
		return TD_COMPARE(x->process, y->process);
	return TD_COMPARE(x->strand.goroutine, y->strand.goroutine) ?:
		       TD_COMPARE(s->tid - s->pid, t->tid - t->pid);
}

// A function that the other run lacks altogether tells no two of its strands apart.
static void keep_common_functions(const struct side *side, struct runner *runner)
{
	td_vec_sort(&runner->functions, compare_keys);
	uint64_t *keys = runner->functions.items;
	size_t kept = 0;
	td_vec_each (key, &runner->functions) {
		if ((!kept || keys[kept - 1] != *key) && td_keys_have(&side->other->own_keys, *key))
			keys[kept++] = *key;
	}
	runner->functions.count = kept;
}

static struct td_error *read_side(struct side *side, bool by_goroutine)
{
	const struct td_goroutines *all = &(struct td_goroutines){ 0 };
	if (by_goroutine)
		TD_TRY(td_goroutines_get(side->code->trace, &all));
	TD_CLEANUP(td_map_free) struct td_map go_pids = { 0 };
	td_vec_each (goroutine, &all->all)
		TD_TRY(td_map_put(&go_pids, goroutine->pid, 0));
	TD_TRY(add_threads(side, &go_pids));
	TD_TRY(add_goroutines(side, all));
	size_t kept = 0;
	td_vec_each (runner, &side->runners) {
		if (!runner->functions.count)
			continue;
		keep_common_functions(side, runner);
		side->runners.items[kept++] = *runner;
	}
	side->runners.count = kept;
	td_vec_sort(&side->runners, compare_runners);
	return NULL;
}

// The share of their functions that both ran.
static double likeness(const struct runner *a, const struct runner *b)
{
	size_t shared = 0;
	for (size_t i = 0, j = 0; i < a->functions.count && j < b->functions.count;) {
		int order = TD_COMPARE(a->functions.items[i], b->functions.items[j]);
		shared += !order;
		i += order <= 0;
		j += order >= 0;
	}
	return shared ?
		       (double)shared / (double)(a->functions.count + b->functions.count - shared) :
		       0;
}

struct candidate {
	double likeness;
	uint32_t here, there;
};

// The most alike first, and then those that are nearest in order.
static int compare_candidates(const void *a, const void *b)
{
	const struct candidate *x = a, *y = b;
	if (x->likeness != y->likeness)
		return TD_COMPARE(y->likeness, x->likeness);
	uint32_t s = TD_MAX(x->here, x->there) - TD_MIN(x->here, x->there);
	uint32_t t = TD_MAX(y->here, y->there) - TD_MIN(y->here, y->there);
	if (s != t)
		return TD_COMPARE(s, t);
	return TD_COMPARE(x->here, y->here) ?: TD_COMPARE(x->there, y->there);
}

static struct td_error *find_partners(struct side *here, struct side *there)
{
	TD_AUTO_VEC TD_VEC(struct candidate) candidates = { 0 };
	size_t reach = MAX_CANDIDATES / (here->runners.count + 1) / 2;
	for (size_t i = 0; i < here->runners.count; i++) {
		for (size_t j = i - TD_MIN(i, reach);
		     j < TD_MIN(there->runners.count, i + reach + 1); j++) {
			struct candidate candidate = { likeness(&here->runners.items[i],
								&there->runners.items[j]),
						       (uint32_t)i, (uint32_t)j };
			if (candidate.likeness > 0)
				TD_TRY(td_vec_push(&candidates, candidate));
		}
	}
	td_vec_sort(&candidates, compare_candidates);
	td_vec_each (candidate, &candidates) {
		struct runner *ours = &here->runners.items[candidate->here];
		struct runner *theirs = &there->runners.items[candidate->there];
		if (ours->partner != TD_NONE || theirs->partner != TD_NONE)
			continue;
		ours->partner = candidate->there;
		theirs->partner = candidate->here;
	}
	return NULL;
}

static struct td_error *pair_strands(const struct td_diff_code *ours,
				     const struct td_diff_code *theirs, bool by_goroutine,
				     struct td_strand_pairs *pairs)
{
	TD_CLEANUP(side_deinit) struct side here = { ours, theirs };
	TD_CLEANUP(side_deinit) struct side there = { theirs, ours };
	TD_TRY(read_side(&here, by_goroutine));
	TD_TRY(read_side(&there, by_goroutine));
	TD_TRY(find_partners(&here, &there));
	td_vec_each (runner, &here.runners) {
		TD_TRY(td_vec_push(pairs, (struct td_strand_pair){ runner->strand }));
		if (runner->partner != TD_NONE)
			td_vec_last(pairs)->there = there.runners.items[runner->partner].strand;
	}
	td_vec_each (runner, &there.runners) {
		if (runner->partner == TD_NONE)
			TD_TRY(td_vec_push(pairs,
					   (struct td_strand_pair){ .there = runner->strand }));
	}
	return NULL;
}

struct td_error *td_strands_pair(const struct td_diff_pair *pair, bool by_goroutine,
				 struct td_strand_pairs *pairs)
{
	return pair_strands(&pair->here, &pair->there, by_goroutine, pairs);
}

struct td_error *td_threads_pair(struct td_trace *here, struct td_trace *there,
				 struct td_strand_pairs *pairs)
{
	TD_AUTO_VEC struct td_replay_threads ours = { 0 }, theirs = { 0 };
	TD_TRY(td_trace_threads(here, &ours));
	TD_TRY(td_trace_threads(there, &theirs));
	if (ours.count == 1 && theirs.count == 1)
		return td_vec_push(pairs,
				   (struct td_strand_pair){ { *ours.items }, { *theirs.items } });
	const struct td_diff_scope own = { 0 };
	TD_CLEANUP(td_diff_code_deinit) struct td_diff_code our_code = { here, &own };
	TD_CLEANUP(td_diff_code_deinit) struct td_diff_code their_code = { there, &own };
	TD_TRY(td_diff_code_load(&our_code, there));
	TD_TRY(td_diff_code_load(&their_code, here));
	return pair_strands(&our_code, &their_code, false, pairs);
}
