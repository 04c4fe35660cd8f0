#include "trace/compare/suspects/suspects.h"

#include <inttypes.h>

#include "base/text.h"
#include "trace/compare/keys.h"
#include "trace/compare/suspects/distant.h"
#include "trace/compare/suspects/model.h"
#include "trace/compare/suspects/overlaps.h"
#include "trace/compare/suspects/reasons.h"

// Suspects with less than these shares are left out.
#define LEAST_SHARE 0.01
#define LEAST_SHARE_OF_CHANGE 0.001

// The sites of one function.
struct candidate {
	uint32_t site; // that weighs most
	double site_weight;
	bool is_change; // the line that it blames
	double changed[TD_WEIGHED_FAILURES], unchanged[TD_WEIGHED_FAILURES];
	uint32_t changed_count;
	double weight;
	const struct td_related *related;
	const struct td_overlap *overlap;
};

struct ranking {
	const struct td_evidence *evidence;
	TD_VEC(struct candidate) candidates;
	struct td_map by_function;
	struct td_map by_name; // a site of each function that led up to the failure; its call if it
			       // had one
};

// A site of the function whose name a stand-in has, or NULL.
static const struct td_own_site *find_namesake(const struct ranking *ranking, struct td_bytes name)
{
	uint32_t site = name.size ?
				td_map_get(&ranking->by_name, td_map_hash(name.data, name.size)) :
				TD_NONE;
	return site == TD_NONE ? NULL : &ranking->evidence->sites->list.items[site];
}

// The changed line that a site stands in for, or else the site itself.
static uint32_t find_blamed(const struct ranking *ranking, uint32_t site)
{
	const struct td_evidence *evidence = ranking->evidence;
	const struct td_stand_in *stand_in = &evidence->clues.items[site].stand_in;
	if (stand_in->change == TD_NONE || evidence->clues.items[stand_in->change].leads_up)
		return site;
	// The lines of a function that is really called speak for themselves.
	const struct td_own_site *namesake = find_namesake(ranking, stand_in->name);
	bool would_show =
		stand_in->name.size ?
			namesake && namesake->is_call :
			evidence->sites->list.items[stand_in->change].has_code[TD_FAILING_RUN];
	return would_show ? site : stand_in->change;
}

// How likely a site is to be the cause, before anything is known of when it ran.
static double find_prior(const struct td_evidence *evidence, uint32_t number, uint32_t blamed)
{
	static const double by_testiness[] = {
		[TD_NO_TEST] = 1,
		[TD_TEST_FILE] = TD_PRIOR_TEST_FILE,
		[TD_TEST_FUNCTION] = TD_PRIOR_TEST_FUNCTION,
	};
	const struct td_own_site *site = &evidence->sites->list.items[number];
	const struct td_site_clue *clue = &evidence->clues.items[number];
	double prior = by_testiness[clue->testiness];
	// A line that uses a changed macro or constant has changed itself.
	if (blamed != number && clue->stand_in.is_function)
		prior = TD_PRIOR_NAMING;
	else if (blamed != number)
		prior *= clue->stand_in.name.size ? 1 : TD_PRIOR_NEARBY;
	else if (td_site_is_unmatched(evidence->sites, site))
		prior *= TD_PRIOR_CHANGED_FILE;
	else if (!site->is_changed)
		prior *= TD_PRIOR_UNCHANGED;
	// What was not read of the run passed too.
	uint64_t unread =
		site->hits[TD_FAILING_RUN] - TD_MIN(site->hits[TD_FAILING_RUN], clue->visits);
	return prior * td_prior_of_common(clue->steps + log2(1 + (double)unread));
}

static uint64_t function_key(const char *function, const char *module, uint64_t entry)
{
	return td_key_of(function ?: module ?: "") + (function ? 0 : entry);
}

static struct td_error *list_names(struct ranking *ranking)
{
	const struct td_evidence *evidence = ranking->evidence;
	for (uint32_t number = 0; number < evidence->clues.count; number++) {
		const struct td_own_site *site = &evidence->sites->list.items[number];
		if (!site->function || !evidence->clues.items[number].leads_up)
			continue;
		const char *name = site->function + strlen(site->function);
		while (name > site->function && !strchr(":.", name[-1]))
			name--;
		uint64_t key = function_key(name, NULL, 0);
		if (site->is_call || td_map_get(&ranking->by_name, key) == TD_NONE)
			TD_TRY(td_map_put(&ranking->by_name, key, number));
	}
	return NULL;
}

// The function or definition that holds the line which a site blames.
static struct td_error *name_function(const struct ranking *ranking, uint32_t site,
				      const char **ret)
{
	const struct td_own_sites *sites = ranking->evidence->sites;
	struct td_bytes name = ranking->evidence->clues.items[site].stand_in.name;
	const struct td_own_site *namesake = find_namesake(ranking, name);
	*ret = sites->list.items[site].function;
	if (!name.size || ranking->evidence->clues.items[site].stand_in.is_local ||
	    find_blamed(ranking, site) == site)
		return NULL;
	if (namesake) {
		*ret = namesake->function;
		return NULL;
	}
	struct td_names *strings = &sites->runs[TD_FAILING_RUN].trace->strings;
	TD_AUTO_FREE char *text = NULL;
	uint32_t number;
	TD_TRY_ALLOC(text, strndup((const char *)name.data, name.size));
	TD_TRY(td_names_intern(strings, text, &number));
	*ret = strings->list.items[number];
	return NULL;
}

static struct td_error *find_candidate(struct ranking *ranking, uint64_t key,
				       struct candidate **ret)
{
	uint32_t number = td_map_get(&ranking->by_function, key);
	if (number == TD_NONE) {
		number = (uint32_t)ranking->candidates.count;
		TD_TRY(td_vec_push(&ranking->candidates, (struct candidate){ .site = TD_NONE }));
		TD_TRY(td_map_put(&ranking->by_function, key, number));
	}
	*ret = &ranking->candidates.items[number];
	return NULL;
}

static struct td_error *add_site(struct ranking *ranking, uint32_t number)
{
	const struct td_own_site *site = &ranking->evidence->sites->list.items[number];
	const struct td_site_clue *clue = &ranking->evidence->clues.items[number];
	// A change that ran only in other tests may have left something behind.
	double leftover = site->is_changed && (clue->passing_tests || clue->is_distant) ?
				  TD_WEIGHT_LEFTOVER :
				  0;
	if (!clue->visits || clue->weights[0] + leftover <= 0)
		return NULL;
	struct candidate *candidate;
	const char *function;
	TD_TRY(name_function(ranking, number, &function));
	TD_TRY(find_candidate(ranking, function_key(function, site->module, site->entry),
			      &candidate));
	uint32_t blamed = find_blamed(ranking, number);
	double prior = find_prior(ranking->evidence, number, blamed);
	candidate->changed_count += site->is_changed;
	for (uint32_t i = 0; i < ranking->evidence->weighed; i++) {
		double weight = prior * (clue->weights[i] + leftover);
		if (site->is_changed)
			candidate->changed[i] += weight;
		else
			candidate->unchanged[i] = TD_MAX(candidate->unchanged[i], weight);
		if (!i && weight > candidate->site_weight) {
			candidate->site = number;
			candidate->site_weight = weight;
			candidate->is_change = site->is_changed || blamed != number;
		}
	}
	return NULL;
}

// A larger edit is more likely to hold the fault, but not in proportion.
static double weight_for(const struct candidate *candidate, uint32_t failure)
{
	return candidate->changed[failure] / sqrt(TD_MAX(candidate->changed_count, 1)) +
	       candidate->unchanged[failure];
}

static void weigh_candidates(struct ranking *ranking)
{
	for (uint32_t failure = 0; failure < ranking->evidence->weighed; failure++) {
		double total = 0;
		td_vec_each (candidate, &ranking->candidates)
			total += weight_for(candidate, failure);
		td_vec_each (candidate, &ranking->candidates) {
			double share = total > 0 ? weight_for(candidate, failure) / total : 0;
			candidate->weight =
				!failure ? share :
					   candidate->weight * td_odds_of_later_share(share);
		}
	}
}

// What a sanitizer names, such as the free before a use, weighs as much as the best other suspect.
static struct td_error *add_related(struct ranking *ranking)
{
	double most = 0;
	td_vec_each (candidate, &ranking->candidates)
		most = TD_MAX(most, candidate->weight);
	td_vec_each (related, &ranking->evidence->failures->list.items[0].related) {
		const struct td_backtrace_frame *frame = td_moment_frame(&related->at);
		if (!frame || !frame->is_own || related->role == TD_RELATED_ALLOCATION)
			continue;
		struct candidate *candidate;
		TD_TRY(find_candidate(ranking,
				      function_key(frame->function, frame->module, frame->entry),
				      &candidate));
		candidate->related = related;
		candidate->weight += most > 0 ? most * 0.9 : 1;
	}
	return NULL;
}

// Between runs of one build, an overlap is the best evidence. Of a function's, the first line's is
// shown: an update reads before it writes.
static struct td_error *add_overlaps(struct ranking *ranking, const struct td_overlaps *overlaps)
{
	const struct td_own_site *sites = ranking->evidence->sites->list.items;
	double total = 0;
	td_vec_each (candidate, &ranking->candidates)
		total += candidate->weight;
	td_vec_each (overlap, &overlaps->list) {
		const struct td_own_site *site = &sites[overlap->site];
		struct candidate *candidate;
		TD_TRY(find_candidate(ranking,
				      function_key(site->function, site->module, site->entry),
				      &candidate));
		if (!candidate->overlap)
			candidate->weight += total > 0 ? total : 1;
		if (!candidate->overlap || site->line < sites[candidate->overlap->site].line)
			candidate->overlap = overlap;
	}
	return NULL;
}

static int compare_candidates(const void *a, const void *b)
{
	const struct candidate *x = a, *y = b;
	return TD_COMPARE(y->weight, x->weight) ?: TD_COMPARE(x->site, y->site);
}

static struct td_error *describe_related(struct td_suspect *suspect,
					 const struct td_related *related)
{
	const struct td_backtrace_frame *frame = td_moment_frame(&related->at);
	suspect->function = frame->function;
	suspect->module = frame->module;
	suspect->file = frame->file;
	suspect->line = frame->line;
	suspect->tid = related->at.thread.tid;
	suspect->index = related->at.index;
	if (related->role == TD_RELATED_FREE)
		return td_reason_add(suspect, "freed", "It freed the memory that was then used.");
	return td_reason_add(suspect, "raced", "It made the other access of the race.");
}

static struct td_error *describe_overlap(struct td_suspect *suspect,
					 const struct td_own_sites *sites,
					 const struct td_overlap *overlap)
{
	const struct td_own_site *site = &sites->list.items[overlap->site];
	suspect->function = site->function;
	suspect->module = site->module;
	suspect->file = site->file == TD_NONE ? NULL : sites->files.items[site->file].path;
	suspect->line = site->line;
	suspect->tid = overlap->tid;
	suspect->index = overlap->index;
	return td_reason_add(
		suspect, "overlapped",
		"Thread %" PRIu64 " paused here while thread %" PRIu64
		" ran the same function. The passes that were read have no such overlap here.",
		overlap->tid, overlap->other_tid);
}

static struct td_error *describe(struct td_suspect *suspect, const struct ranking *ranking,
				 const struct candidate *candidate)
{
	const struct td_evidence *evidence = ranking->evidence;
	const struct td_own_sites *sites = evidence->sites;
	if (candidate->related &&
	    (candidate->site == TD_NONE || !sites->list.items[candidate->site].is_changed))
		return describe_related(suspect, candidate->related);
	if (candidate->overlap)
		return describe_overlap(suspect, sites, candidate->overlap);
	const struct td_site_clue *clue = &evidence->clues.items[candidate->site];
	uint32_t blamed = find_blamed(ranking, candidate->site);
	const struct td_own_site *site = &sites->list.items[blamed];
	TD_TRY(name_function(ranking, candidate->site, &suspect->function));
	suspect->module = sites->list.items[candidate->site].module;
	suspect->file = site->file == TD_NONE ? NULL : sites->files.items[site->file].path;
	suspect->line = site->line;
	suspect->tid = clue->peak.weight > 0 ? clue->peak.tid : clue->tid;
	suspect->index = clue->peak.weight > 0 ? clue->peak.index : clue->index;
	return td_reasons_give(suspect, evidence, candidate->site, blamed);
}

static struct td_error *find_offset(struct td_trace *trace, struct td_suspect *suspect)
{
	struct td_replay_thread thread;
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { .limit = 1 };
	TD_TRY(td_trace_thread(trace, suspect->tid, &thread));
	TD_TRY(td_backtrace_at(&thread, suspect->index, &stack));
	suspect->offset = stack.frames.count ? stack.frames.items->offset : 0;
	return NULL;
}

static struct td_error *list_suspects(struct ranking *ranking, struct td_suspects *suspects)
{
	double total = 0;
	td_vec_each (candidate, &ranking->candidates)
		total += candidate->weight;
	td_vec_sort(&ranking->candidates, compare_candidates);
	td_vec_each (candidate, &ranking->candidates) {
		if (candidate->weight <= 0 || suspects->list.count == TD_MAX_SUSPECTS)
			break;
		double least = candidate->is_change ? LEAST_SHARE_OF_CHANGE : LEAST_SHARE;
		if (suspects->list.count && candidate->weight < least * total)
			continue;
		TD_TRY(td_vec_push(&suspects->list,
				   (struct td_suspect){ .share = candidate->weight / total }));
		struct td_suspect *suspect = td_vec_last(&suspects->list);
		TD_TRY(describe(suspect, ranking, candidate));
		if (!suspect->function)
			TD_TRY(find_offset(ranking->evidence->sites->runs[TD_FAILING_RUN].trace,
					   suspect));
	}
	return NULL;
}

static void ranking_deinit(struct ranking *ranking)
{
	td_vec_free(&ranking->candidates);
	td_map_free(&ranking->by_function);
	td_map_free(&ranking->by_name);
}

struct td_error *td_suspects_rank(struct td_trace *trace, const struct td_tests *tests,
				  const struct td_failures *failures,
				  struct td_trace *const *baselines, size_t baseline_count,
				  struct td_suspects *suspects)
{
	if (!failures->list.count)
		return NULL;
	TD_CLEANUP(td_own_sites_deinit)
	struct td_own_sites sites = { .runs[TD_FAILING_RUN].trace = trace };
	for (size_t i = 0; i < TD_MIN(baseline_count, TD_RUN_ROLES - 1); i++)
		sites.runs[TD_BASELINE + i].trace = baselines[i];
	TD_TRY(td_own_sites_load(&sites));
	TD_CLEANUP(td_evidence_deinit) struct td_evidence evidence = { &sites, tests, failures };
	TD_TRY(td_evidence_gather(&evidence));
	TD_TRY(td_distant_changes_find(&evidence));

	TD_CLEANUP(ranking_deinit) struct ranking ranking = { &evidence };
	TD_TRY(list_names(&ranking));
	for (uint32_t site = 0; site < sites.list.count; site++)
		TD_TRY(add_site(&ranking, site));
	weigh_candidates(&ranking);
	TD_TRY(add_related(&ranking));
	TD_AUTO_VEC struct td_overlaps overlaps = { 0 };
	TD_TRY(td_overlaps_find(&sites, &overlaps));
	TD_TRY(add_overlaps(&ranking, &overlaps));
	TD_TRY(list_suspects(&ranking, suspects));
	return td_reasons_note_doubts(suspects, &evidence);
}

void td_suspects_deinit(struct td_suspects *suspects)
{
	td_vec_each (suspect, &suspects->list) {
		td_vec_each (reason, &suspect->reasons)
			free(reason->detail);
		td_vec_free(&suspect->reasons);
		td_vec_free(&suspect->former);
	}
	td_vec_free(&suspects->list);
	td_warnings_deinit(&suspects->notes);
}
