#include "store/catalog/tally.h"

#include "store/catalog/search.h"
#include "store/catalog/terms.h"
#include "trace/compare/keys.h"

static struct td_error *find_command(struct td_run_tally *tally, uint64_t key, uint32_t *ret)
{
	*ret = td_map_get(&tally->command_of_key, key);
	if (*ret != TD_NONE)
		return NULL;
	*ret = (uint32_t)tally->commands.count;
	TD_TRY(td_map_put(&tally->command_of_key, key, *ret));
	return td_vec_push(&tally->commands, (struct td_tally_command){ .first_occurrence = TD_NONE,
									.first_commit = TD_NONE });
}

static struct td_error *add_pass(struct td_run_tally *tally, int64_t trace,
				 const struct td_run_facts *run, struct td_tally_command *command)
{
	command->last_pass = TD_MAX(command->last_pass, trace);
	if (run->day - tally->first_day < TD_HISTORY_DAYS)
		command->passes_by_day[run->day - tally->first_day]++;
	command->has_flaked |= run->mark == TD_RUN_PASSED_AGAIN;
	// Without a commit, a plain pass may be of other code.
	if (!run->commit && run->mark == TD_RUN_PASSED)
		return NULL;
	struct td_passed_commit passed = { run->commit, command->first_commit };
	command->first_commit = (uint32_t)tally->passed_commits.count;
	return td_vec_push(&tally->passed_commits, passed);
}

static struct td_error *add_occurrence(struct td_run_tally *tally, struct td_occurrence occurrence,
				       uint64_t signature, size_t place)
{
	uint32_t added = (uint32_t)tally->occurrences.count;
	struct td_tally_command *command = &tally->commands.items[occurrence.command];
	occurrence.next_of_command = command->first_occurrence;
	command->first_occurrence = added;
	TD_TRY(td_vec_push(&tally->occurrences, occurrence));
	uint32_t known = td_map_get(&tally->group_of_signature, signature);
	if (known == TD_NONE) {
		uint64_t rank = ((uint64_t)occurrence.trace + 1) * TD_MAX_FINDINGS - 1 - place;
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
	struct td_run_tally *tally = context;
	struct td_run_facts run;
	size_t signatures;
	if (!td_run_parse(text, size, &run, &signatures))
		return NULL;
	uint32_t command;
	TD_TRY(find_command(tally, run.command, &command));
	if (run.mark == TD_RUN_PASSED || run.mark == TD_RUN_PASSED_AGAIN)
		TD_TRY(add_pass(tally, trace, &run, &tally->commands.items[command]));
	for (size_t i = 0; i < signatures; i++) {
		struct td_occurrence occurrence = { trace,
						    run.commit,
						    run.branch,
						    run.day,
						    command,
						    .older = TD_NONE,
						    .mark = (char)run.mark };
		TD_TRY(add_occurrence(tally, occurrence, td_run_signature(text, i), i));
	}
	return NULL;
}

void td_tally_take(struct td_tx *tx, const struct td_group_filter *filter,
		   struct td_run_tally *tally)
{
	struct td_trace_filter traces = { filter->tags, filter->tag_count };
	td_catalog_scan_texts(tx, &traces, TD_TERM_RUN, add_run, tally);
}

static void judge(struct td_tx *tx, struct td_run_tally *tally, struct td_tally_command *command)
{
	if (command->is_judged)
		return;
	command->is_judged = true;
	TD_CLEANUP(td_map_free) struct td_map passed = { 0 };
	const struct td_passed_commit *commits = tally->passed_commits.items;
	for (uint32_t at = command->first_commit; at != TD_NONE; at = commits[at].next_of_command)
		td_tx_fail(tx, td_map_put(&passed, commits[at].commit, 0));
	struct td_occurrence *all = tally->occurrences.items;
	for (uint32_t at = command->first_occurrence; at != TD_NONE; at = all[at].next_of_command) {
		// A flaky rerun on another commit does not say which of several tests had failed.
		all[at].is_flaky = all[at].mark == TD_RUN_FAILED_FLAKY ||
				   (all[at].mark == TD_RUN_FAILED && command->has_flaked) ||
				   td_keys_have(&passed, all[at].commit);
		command->has_flaky_failure |=
			all[at].is_flaky && all[at].mark != TD_RUN_PASSED_AGAIN;
	}
}

bool td_tally_is_flaky(struct td_tx *tx, struct td_run_tally *tally,
		       const struct td_tally_group *group)
{
	const struct td_occurrence *all = tally->occurrences.items;
	for (uint32_t at = group->newest; at != TD_NONE; at = all[at].older) {
		judge(tx, tally, &tally->commands.items[all[at].command]);
		if (all[at].is_flaky)
			return true;
	}
	return false;
}

bool td_tally_is_redundant(struct td_tx *tx, struct td_run_tally *tally,
			   const struct td_tally_group *group)
{
	const struct td_occurrence *last = &tally->occurrences.items[group->newest];
	if (last->mark != TD_RUN_PASSED_AGAIN)
		return false;
	struct td_tally_command *command = &tally->commands.items[last->command];
	judge(tx, tally, command);
	return command->has_flaky_failure;
}

void td_tally_deinit(struct td_run_tally *tally)
{
	td_vec_free(&tally->groups);
	td_vec_free(&tally->occurrences);
	td_vec_free(&tally->commands);
	td_vec_free(&tally->passed_commits);
	td_map_free(&tally->group_of_signature);
	td_map_free(&tally->command_of_key);
}
