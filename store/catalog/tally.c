#include "store/catalog/tally.h"

#include "store/catalog/search.h"
#include "store/catalog/terms.h"
#include "trace/compare/keys.h"

struct td_passes *td_tally_passes(const struct td_tally *tally, uint64_t command)
{
	uint32_t place = td_map_get(&tally->passes_of_command, command);
	return place == TD_NONE ? NULL : &tally->passes.items[place];
}

static uint64_t commit_key(const struct td_run *run)
{
	return td_key_mix(run->command, run->commit);
}

static struct td_error *add_pass(struct td_tally *tally, int64_t trace, const struct td_run *run)
{
	struct td_passes *passes = td_tally_passes(tally, run->command);
	if (!passes) {
		TD_TRY(td_map_put(&tally->passes_of_command, run->command,
				  (uint32_t)tally->passes.count));
		TD_TRY(td_vec_push(&tally->passes, (struct td_passes){ trace }));
		passes = td_vec_last(&tally->passes);
	}
	if (run->day - tally->first_day < TD_HISTORY_DAYS)
		passes->by_day[run->day - tally->first_day]++;
	passes->has_flaked |= run->mark == TD_RUN_PASSED_AGAIN;
	// Without a commit, a plain pass may be of other code.
	if (run->commit || run->mark == TD_RUN_PASSED_AGAIN)
		TD_TRY(td_vec_push(&tally->passed_commits, commit_key(run)));
	return NULL;
}

static struct td_error *add_occurrence(struct td_tally *tally, int64_t trace,
				       const struct td_run *run, uint64_t signature, size_t place)
{
	uint32_t added = (uint32_t)tally->occurrences.count;
	TD_TRY(td_vec_push(&tally->occurrences, (struct td_occurrence){ trace, *run, TD_NONE }));
	uint32_t known = td_map_get(&tally->group_of_signature, signature);
	if (known == TD_NONE) {
		uint64_t rank = ((uint64_t)trace + 1) * TD_MAX_FINDINGS - 1 - place;
		TD_TRY(td_map_put(&tally->group_of_signature, signature,
				  (uint32_t)tally->groups.count));
		return td_vec_push(&tally->groups,
				   (struct td_tally_group){ signature, rank, added, added });
	}
	struct td_tally_group *group = &tally->groups.items[known];
	tally->occurrences.items[group->oldest].older = added;
	group->oldest = added;
	return NULL;
}

static struct td_error *add_run(void *context, int64_t trace, const char *text, size_t size)
{
	struct td_run run;
	size_t signatures;
	if (!td_run_parse(text, size, &run, &signatures))
		return NULL;
	if (run.mark == TD_RUN_PASSED || run.mark == TD_RUN_PASSED_AGAIN)
		TD_TRY(add_pass(context, trace, &run));
	for (size_t i = 0; i < signatures; i++)
		TD_TRY(add_occurrence(context, trace, &run, td_run_signature(text, i), i));
	return NULL;
}

// A flaky rerun on another commit does not say which of several tests had failed.
static bool shows_flakiness(const struct td_run *run, const struct td_passes *passes,
			    const struct td_map *passed_commits)
{
	return run->mark == TD_RUN_FAILED_FLAKY ||
	       (passes && ((passes->has_flaked && run->mark == TD_RUN_FAILED) ||
			   td_keys_have(passed_commits, commit_key(run))));
}

static void judge(struct td_tally *tally, struct td_tally_group *group,
		  const struct td_map *passed_commits)
{
	for (uint32_t at = group->newest; at != TD_NONE; at = tally->occurrences.items[at].older) {
		const struct td_run *run = &tally->occurrences.items[at].run;
		struct td_passes *passes = td_tally_passes(tally, run->command);
		if (run->mark == TD_RUN_PASSED_AGAIN) {
			group->is_flaky = true;
		} else if (shows_flakiness(run, passes, passed_commits)) {
			group->is_flaky = true;
			if (passes)
				passes->has_flaky_group = true;
		}
	}
}

void td_tally_take(struct td_tx *tx, const struct td_group_filter *filter, struct td_tally *tally)
{
	struct td_trace_filter traces = { filter->tags, filter->tag_count };
	td_catalog_scan_texts(tx, &traces, TD_TERM_RUN, add_run, tally);
	TD_CLEANUP(td_map_free) struct td_map passed_commits = { 0 };
	td_vec_each (key, &tally->passed_commits)
		td_tx_fail(tx, td_map_put(&passed_commits, *key, 0));
	if (tx->error)
		return;
	td_vec_each (group, &tally->groups)
		judge(tally, group, &passed_commits);
}

bool td_tally_is_redundant(const struct td_tally *tally, const struct td_tally_group *group)
{
	const struct td_run *run = &tally->occurrences.items[group->newest].run;
	return run->mark == TD_RUN_PASSED_AGAIN &&
	       td_tally_passes(tally, run->command)->has_flaky_group;
}

void td_tally_deinit(struct td_tally *tally)
{
	td_vec_free(&tally->groups);
	td_vec_free(&tally->occurrences);
	td_vec_free(&tally->passes);
	td_vec_free(&tally->passed_commits);
	td_map_free(&tally->group_of_signature);
	td_map_free(&tally->passes_of_command);
}
