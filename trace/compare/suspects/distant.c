#include "trace/compare/suspects/distant.h"

#include "trace/replay/search/find.h"

#define MAX_SEARCHES 8

struct distant_change {
	uint64_t hits;
	uint32_t site;
};

static int compare_changes(const void *a, const void *b)
{
	const struct distant_change *x = a, *y = b;
	return TD_COMPARE(x->hits, y->hits) ?: TD_COMPARE(x->site, y->site);
}

static struct td_error *find_last_visit(struct td_evidence *evidence, uint32_t number)
{
	const struct td_moment *failure = &evidence->failures->list.items[0].at;
	struct td_own_site *site = &evidence->sites->list.items[number];
	struct td_target_name name = { .file = evidence->sites->files.items[site->file].path,
				       .line = site->line };
	TD_CLEANUP(td_target_deinit) struct td_target target = { 0 };
	TD_CLEANUP(td_find_deinit) struct td_find find = { &target, 1, TD_BACKWARD, 1 };
	TD_TRY(td_target_resolve(&target, failure->thread.trace, &name));
	TD_TRY(td_find_from(&failure->thread, failure->index, &find));
	if (!find.matches.count)
		return NULL;
	TD_CLEANUP(td_backtrace_deinit) struct td_backtrace stack = { .limit = 1 };
	TD_TRY(td_backtrace_at(&failure->thread, find.matches.items[0].index, &stack));
	td_vec_each (frame, &stack.frames) {
		site->function = frame->function;
		site->module = frame->module;
	}
	evidence->clues.items[number] = (struct td_site_clue){ .is_distant = true,
							       .stand_in.change = TD_NONE,
							       .visits = 1,
							       .steps = 1,
							       .tid = failure->thread.tid,
							       .index = find.matches.items[0].index,
							       .peak.parting = TD_NONE };
	return NULL;
}

struct td_error *td_distant_changes_find(struct td_evidence *evidence)
{
	TD_AUTO_VEC TD_VEC(struct distant_change) changes = { 0 };
	for (uint32_t number = 0; number < evidence->clues.count; number++) {
		const struct td_own_site *site = &evidence->sites->list.items[number];
		struct distant_change change = { site->hits[TD_FAILING_RUN], number };
		if (site->is_changed && change.hits && !evidence->clues.items[number].visits)
			TD_TRY(td_vec_push(&changes, change));
	}
	td_vec_sort(&changes, compare_changes);
	for (size_t i = 0; i < TD_MIN(changes.count, MAX_SEARCHES); i++)
		TD_TRY(find_last_visit(evidence, changes.items[i].site));
	return NULL;
}
