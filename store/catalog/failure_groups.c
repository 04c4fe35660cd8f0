// The tally has every figure. Only the few traces that a group of the page names are read.
#include "store/catalog/failure_groups.h"

#include <stdio.h>

#include "store/catalog/pager.h"
#include "store/catalog/tally.h"
#include "store/model/baseline.h"
#include "trace/compare/keys.h"

#define MAX_NAMED_RUNS 32
_Static_assert(MAX_NAMED_RUNS == 3 * TD_GROUP_RECENT + 2, "SELECT_RUNS has a parameter for each");

#define TAG_OF_RUN(key) \
	"(SELECT NULLIF(value, '') FROM tags WHERE tags.trace = traces.trace AND key = '" key "')"
#define SELECT_RUNS                                                                           \
	"SELECT trace, id, created_at_ms, name, " TAG_OF_RUN(TD_TAG_COMMIT) ", " TAG_OF_RUN(  \
		TD_TAG_BRANCH) " FROM traces WHERE trace IN ($1, $2, $3, $4, $5, $6, $7, $8," \
			       " $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20,"  \
			       " $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, $32)"

// A group, and what it points to.
struct draft {
	struct td_failure_group group;
	struct td_finding finding;
	int64_t traces[MAX_NAMED_RUNS];
	struct td_group_run runs[MAX_NAMED_RUNS];
	size_t run_count;
	struct td_map commits, branches, commands; // those that were met
};

static void draft_deinit(struct draft *draft)
{
	td_finding_deinit(&draft->finding);
	for (size_t i = 0; i < draft->run_count; i++) {
		free(draft->runs[i].name);
		free(draft->runs[i].commit);
		free(draft->runs[i].branch);
	}
	td_map_free(&draft->commits);
	td_map_free(&draft->branches);
	td_map_free(&draft->commands);
}

// read_runs() fills the result.
static struct td_group_run *name_run(struct draft *draft, int64_t trace)
{
	for (size_t i = 0; i < draft->run_count; i++)
		if (draft->traces[i] == trace)
			return &draft->runs[i];
	draft->traces[draft->run_count] = trace;
	return &draft->runs[draft->run_count++];
}

static void count_run(struct draft *draft, struct td_group_runs *runs, int64_t trace)
{
	if (runs->total++ < TD_GROUP_RECENT)
		runs->items[runs->count++] = name_run(draft, trace);
}

static bool is_new(struct td_tx *tx, struct td_map *met, uint64_t key)
{
	if (!key || td_keys_have(met, key))
		return false;
	td_tx_fail(tx, td_map_put(met, key, 0));
	return true;
}

static void add_up(struct td_tx *tx, const struct td_run_tally *tally,
		   const struct td_tally_group *tallied, struct draft *draft)
{
	struct td_failure_group *group = &draft->group;
	const struct td_occurrence *all = tally->occurrences.items;
	int64_t last_pass = 0;
	for (uint32_t at = tallied->newest; at != TD_NONE; at = all[at].older) {
		const struct td_occurrence *run = &all[at];
		count_run(draft, &group->traces, run->trace);
		if (is_new(tx, &draft->commits, run->commit))
			count_run(draft, &group->commits, run->trace);
		if (is_new(tx, &draft->branches, run->branch))
			count_run(draft, &group->branches, run->trace);
		if (run->day - tally->first_day < TD_HISTORY_DAYS)
			group->failed[run->day - tally->first_day]++;
		if (!is_new(tx, &draft->commands, run->command + 1))
			continue;
		const struct td_tally_command *command = &tally->commands.items[run->command];
		last_pass = TD_MAX(last_pass, command->last_pass);
		for (size_t day = 0; day < TD_HISTORY_DAYS; day++)
			group->passed[day] += command->passes_by_day[day];
	}
	group->first = name_run(draft, all[tallied->oldest].trace);
	group->last_pass = last_pass ? name_run(draft, last_pass) : NULL;
}

static void read_runs(struct td_tx *tx, struct draft *draft)
{
	struct td_sql_value values[MAX_NAMED_RUNS + 1] = { 0 };
	for (size_t i = 0; i < MAX_NAMED_RUNS; i++)
		values[i] = td_sql_int(draft->traces[i]);
	td_row_each(row, tx, SELECT_RUNS, values)
	{
		struct td_group_run *run = name_run(draft, td_row_i64(&row, 0));
		snprintf(run->id.text, sizeof(run->id.text), "%s", td_row_text(&row, 1));
		run->created_at_ms = td_row_i64(&row, 2);
		run->name = td_row_copy(&row, 3);
		run->commit = td_row_copy(&row, 4);
		run->branch = td_row_copy(&row, 5);
	}
}

static void visit_group(struct td_tx *tx, struct td_run_tally *tally,
			const struct td_tally_group *tallied, td_group_visitor *visit,
			void *context)
{
	TD_CLEANUP(draft_deinit) struct draft draft = { 0 };
	add_up(tx, tally, tallied, &draft);
	read_runs(tx, &draft);
	td_sql_each(row, tx,
		    "SELECT " TD_FINDING_COLUMNS " FROM findings WHERE trace = $1"
		    " AND signature = $2 LIMIT 1",
		    td_sql_int(tally->occurrences.items[tallied->newest].trace),
		    td_sql_int(tallied->signature)) td_row_finding(&row, 0, &draft.finding);
	struct td_finding unrecorded = {
		tallied->signature,
		.kind = (char *)"unrecorded",
		.message = (char *)"the command failed, and passed when it was run again",
	};
	draft.group.finding = draft.finding.kind ? &draft.finding : &unrecorded;
	draft.group.is_flaky = td_tally_is_flaky(tx, tally, tallied);
	draft.group.history_from_ms = tally->first_day * TD_DAY_MS;
	if (!tx->error)
		td_tx_fail(tx, visit(context, &draft.group));
}

static bool is_wanted(struct td_tx *tx, const struct td_group_filter *filter,
		      struct td_run_tally *tally, const struct td_tally_group *group)
{
	if (filter->signature ? filter->signature != group->signature :
				td_tally_is_redundant(tx, tally, group))
		return false;
	return !filter->by_flakiness || filter->is_flaky == td_tally_is_flaky(tx, tally, group);
}

void td_catalog_list_failures(struct td_tx *tx, const struct td_group_filter *filter,
			      int64_t now_ms, struct td_page *page, td_group_visitor *visit,
			      void *context)
{
	struct td_pager pager = td_pager_start(page);
	TD_CLEANUP(td_tally_deinit)
	struct td_run_tally tally = { (uint32_t)(now_ms / TD_DAY_MS) - (TD_HISTORY_DAYS - 1) };
	td_tally_take(tx, filter, &tally);
	td_vec_each (group, &tally.groups) {
		if (tx->error)
			return;
		if ((pager.cursor && group->rank > pager.cursor) ||
		    !is_wanted(tx, filter, &tally, group))
			continue;
		if (!td_pager_takes(&pager, group->rank))
			return;
		visit_group(tx, &tally, group, visit, context);
	}
}
