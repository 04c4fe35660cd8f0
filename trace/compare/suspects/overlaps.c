#include "trace/compare/suspects/overlaps.h"

#include "trace/replay/cursor.h"

// Threads pause only in their first passes through a place, so a thread's start has most pauses.
#define MAX_ITEMS 2000000
// Only the time at which a thread goes on is known. It holds for about so many blocks.
#define TIMELY_BLOCKS 200

// A thread ran in a function, just after it went on.
struct presence {
	uint32_t function;
	uint64_t tsc, tid;
};

struct pause {
	struct td_overlap overlap;
	uint32_t function;
	uint64_t after_tsc, until_tsc;
};

struct survey {
	struct td_own_sites *sites;
	enum td_run_role role;
	TD_VEC(struct presence) presences;
	TD_VEC(struct pause) pauses;

	// Of the thread that is being read.
	uint64_t tid, tsc, blocks_since;
	uint32_t block;
	bool is_paused;
};

static void survey_deinit(struct survey *survey)
{
	td_vec_free(&survey->presences);
	td_vec_free(&survey->pauses);
}

static uint32_t function_of(const struct survey *survey, uint32_t block)
{
	return td_trace_block(survey->sites->runs[survey->role].trace, block)->function;
}

static struct td_error *note_pause(struct survey *survey, uint64_t index)
{
	const struct td_sited_run *run = &survey->sites->runs[survey->role];
	if (survey->block >= run->blocks.count || !run->blocks.items[survey->block].is_known)
		TD_TRY(td_own_sites_learn(survey->sites, survey->role, survey->block));
	const struct td_sited_block *block = &run->blocks.items[survey->block];
	survey->is_paused = block->count;
	if (!block->count)
		return NULL;
	uint32_t site = run->block_sites.items[block->first + block->count - 1].site;
	struct pause pause = { { site, survey->tid, index - 1 },
			       function_of(survey, survey->block),
			       survey->tsc };
	return td_vec_push(&survey->pauses, pause);
}

static struct td_error *read_mark(struct survey *survey, const struct td_cursor_item *item)
{
	const struct td_mark *mark = item->mark;
	if (mark->kind == TD_MARK_SUSPEND && survey->block != TD_NO_BLOCK)
		return note_pause(survey, item->index);
	if (mark->kind == TD_MARK_SYNC || mark->kind == TD_MARK_ENABLE) {
		survey->tsc = TD_MAX(survey->tsc, mark->value);
		survey->blocks_since = 0;
	}
	if (mark->kind == TD_MARK_ENABLE && survey->is_paused) {
		td_vec_last(&survey->pauses)->until_tsc = survey->tsc;
		survey->is_paused = false;
	}
	return NULL;
}

static struct td_error *read_block(struct survey *survey, uint32_t block)
{
	struct presence presence = { function_of(survey, block), survey->tsc, survey->tid };
	bool is_new =
		!survey->blocks_since++ || function_of(survey, survey->block) != presence.function;
	survey->block = block;
	return is_new && survey->blocks_since <= TIMELY_BLOCKS ?
		       td_vec_push(&survey->presences, presence) :
		       NULL;
}

static struct td_error *read_thread(struct survey *survey, const struct td_replay_thread *thread,
				    uint64_t limit)
{
	survey->tid = thread->tid;
	survey->tsc = survey->blocks_since = 0;
	survey->block = TD_NO_BLOCK;
	survey->is_paused = false;
	TD_AUTO_CURSOR struct td_cursor cursor = { .thread = thread };
	TD_TRY(td_cursor_seek(&cursor, 0));
	for (struct td_cursor_item item; limit; limit--) {
		TD_TRY(td_cursor_next(&cursor, &item));
		if (td_cursor_item_is_end(&item))
			break;
		TD_TRY(item.mark ? read_mark(survey, &item) : read_block(survey, item.block));
	}
	return NULL;
}

static int compare_presences(const void *a, const void *b)
{
	const struct presence *x = a, *y = b;
	return TD_COMPARE(x->function, y->function) ?: TD_COMPARE(x->tsc, y->tsc);
}

// Between those two times, the thread that paused has no presence of its own.
static int compare_with_pause(const void *key, const void *item)
{
	const struct pause *pause = key;
	const struct presence *presence = item;
	return TD_COMPARE(pause->function, presence->function) ?:
		       (presence->tsc <= pause->after_tsc) - (presence->tsc >= pause->until_tsc);
}

static struct td_error *list_overlaps(struct td_own_sites *sites, enum td_run_role role,
				      struct td_map *seen, struct td_overlaps *overlaps)
{
	TD_CLEANUP(survey_deinit) struct survey survey = { sites, role };
	TD_AUTO_VEC struct td_replay_threads threads = { 0 };
	TD_TRY(td_trace_threads(sites->runs[role].trace, &threads));
	td_vec_each (thread, &threads)
		TD_TRY(read_thread(&survey, thread, MAX_ITEMS / threads.count));
	td_vec_sort(&survey.presences, compare_presences);
	td_vec_each (pause, &survey.pauses) {
		if (pause->until_tsc <= pause->after_tsc || pause->function == TD_NONE ||
		    !survey.presences.count || td_map_get(seen, pause->overlap.site) != TD_NONE)
			continue;
		const struct presence *other =
			bsearch(pause, survey.presences.items, survey.presences.count,
				sizeof(*other), compare_with_pause);
		if (!other || other->tid == pause->overlap.tid)
			continue;
		pause->overlap.other_tid = other->tid;
		TD_TRY(td_map_put(seen, pause->overlap.site, 0));
		if (role == TD_FAILING_RUN)
			TD_TRY(td_vec_push(&overlaps->list, pause->overlap));
	}
	return NULL;
}

struct td_error *td_overlaps_find(struct td_own_sites *sites, struct td_overlaps *overlaps)
{
	if (!sites->runs[TD_BASELINE].trace || !sites->is_same_build ||
	    !sites->runs[TD_FAILING_RUN].trace->bundle.recording.has_schedule_seed)
		return NULL;
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	// The failing run comes last.
	for (unsigned role = TD_RUN_ROLES; role--;) {
		const struct td_trace *trace = sites->runs[role].trace;
		if (trace && trace->bundle.recording.has_schedule_seed)
			TD_TRY(list_overlaps(sites, role, &seen, overlaps));
	}
	return NULL;
}
