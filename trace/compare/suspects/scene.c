#include "trace/compare/suspects/episodes.h"
#include "trace/replay/search/find.h"

// The instructions of a failing episode that are read before its climax, and after it.
#define LEAD_UP 8000000
#define AFTERMATH 2000000
// A line that ran more often than this takes too long to count.
#define MAX_ANCHOR_HITS 300
#define MAX_ANCHOR_TRIES 16

// The visits of a line within a passage, up to MAX_ANCHOR_HITS.
static struct td_error *find_visits(const struct td_passage *passage, const char *file,
				    uint32_t line, struct td_find *visits)
{
	TD_CLEANUP(td_target_deinit) struct td_target target = { 0 };
	struct td_target_name name = { .file = file, .line = line };
	TD_TRY(td_target_resolve(&target, passage->thread.trace, &name));
	for (uint64_t from = passage->start;
	     from < passage->end && visits->matches.count < MAX_ANCHOR_HITS;) {
		TD_CLEANUP(td_find_deinit)
		struct td_find find = { &target, 1, TD_FORWARD, MAX_ANCHOR_HITS };
		TD_TRY(td_find_from(&passage->thread, from, &find));
		td_vec_each (match, &find.matches) {
			if (match->index < passage->end)
				TD_TRY(td_vec_push(&visits->matches, *match));
		}
		from = find.next;
	}
	return NULL;
}

static bool may_anchor(const struct td_own_sites *sites, uint32_t number)
{
	if (number == TD_NONE)
		return false;
	const struct td_own_site *site = &sites->list.items[number];
	uint64_t here = site->hits[TD_FAILING_RUN], there = site->hits[TD_BASELINE];
	return here && there && TD_MAX(here, there) < MAX_ANCHOR_HITS && !site->is_changed &&
	       !td_site_is_unmatched(sites, site);
}

// Lets a baseline's passage begin at its `rank`th visit of a line, or else makes it empty.
static struct td_error *begin_at(struct td_passage *run, const struct td_edits *edits,
				 uint32_t line, size_t rank)
{
	TD_CLEANUP(td_find_deinit) struct td_find visits = { 0 };
	if (edits->is_known)
		line = td_edited_line(&edits->here, line).other;
	if (edits->there.file && line)
		TD_TRY(find_visits(run, edits->there.file, line, &visits));
	if (rank < visits.matches.count)
		run->start = visits.matches.items[rank].index;
	else
		run->end = 0;
	return NULL;
}

// The tape begins in the middle of its episode. This finds a moment in it that the baselines have
// too, the nth visit of a line that seldom runs, and lets all `runs` begin there.
static struct td_error *anchor(const struct td_own_sites *sites, const struct td_tape *tape,
			       uint64_t climax, struct td_passage runs[TD_RUN_ROLES])
{
	TD_CLEANUP(td_map_free) struct td_map tried = { 0 };
	td_vec_each (item, &tape->items) {
		if (item->index >= climax || tried.count == MAX_ANCHOR_TRIES)
			break;
		if (!may_anchor(sites, item->site) || td_map_get(&tried, item->site) != TD_NONE)
			continue;
		TD_TRY(td_map_put(&tried, item->site, 0));
		const struct td_own_site *site = &sites->list.items[item->site];
		const struct td_site_file *file = &sites->files.items[site->file];
		TD_CLEANUP(td_find_deinit) struct td_find visits = { 0 };
		TD_TRY(find_visits(&runs[TD_FAILING_RUN], file->path, site->line, &visits));
		for (size_t rank = 0; rank < visits.matches.count; rank++) {
			if (visits.matches.items[rank].index != item->index)
				continue;
			runs[TD_FAILING_RUN].start = item->index;
			for (enum td_run_role role = TD_BASELINE; role < TD_RUN_ROLES; role++)
				TD_TRY(begin_at(&runs[role], &file->edits[role], site->line, rank));
			return NULL;
		}
	}
	runs[TD_BASELINE].end = 0;
	return NULL;
}

// Records the failing run's tape, and cuts the other `runs` to what matches it.
static struct td_error *record_lead_up(struct td_tape *tape, struct td_own_sites *sites,
				       struct td_passage runs[TD_RUN_ROLES], uint64_t climax)
{
	struct td_passage *run = &runs[TD_FAILING_RUN];
	run->end = TD_MIN(run->end, climax + AFTERMATH);
	// A tape holds fewer instructions the more of them are own.
	struct td_passage late = *run;
	for (uint64_t length = LEAD_UP;; length /= 2) {
		late.start = climax - TD_MIN(length, climax - run->start);
		TD_TRY(td_tape_record(tape, sites, TD_FAILING_RUN, &late));
		if (tape->passage.end > climax || tape->passage.end == late.end)
			break;
	}
	if (late.start == run->start || !runs[TD_BASELINE].end)
		return NULL;
	TD_TRY(anchor(sites, tape, climax, runs));
	return runs[TD_BASELINE].end ? td_tape_record(tape, sites, TD_FAILING_RUN, run) : NULL;
}

// It may take a baseline longer to do the same.
static struct td_error *record_twin(struct td_scene *scene, struct td_own_sites *sites,
				    enum td_run_role role, struct td_passage passage)
{
	const struct td_passage *first = &scene->tapes[TD_FAILING_RUN].passage;
	passage.end =
		TD_MIN(passage.end, passage.start + (first->end - first->start) * 5 / 4 + 100000);
	return td_tape_record(&scene->tapes[role], sites, role, &passage);
}

struct td_error *td_scene_play(struct td_scene *scene, struct td_own_sites *sites,
			       const struct td_episode *episode, uint64_t climax)
{
	struct td_tape *tapes = scene->tapes;
	struct td_passage runs[TD_RUN_ROLES];
	memcpy(runs, episode->runs, sizeof(runs));
	scene->partings.list.count = scene->partings.ghosts.count = scene->noise.list.count = 0;
	TD_TRY(episode->has_failed ?
		       record_lead_up(&tapes[TD_FAILING_RUN], sites, runs, climax) :
		       td_tape_record(&tapes[TD_FAILING_RUN], sites, TD_FAILING_RUN, runs));
	scene->is_aligned = runs[TD_BASELINE].end && tapes[TD_FAILING_RUN].items.count;
	if (!scene->is_aligned)
		return NULL;
	TD_TRY(record_twin(scene, sites, TD_BASELINE, runs[TD_BASELINE]));
	TD_TRY(td_partings_find(&scene->partings, sites, &tapes[TD_FAILING_RUN],
				&tapes[TD_BASELINE]));
	if (!episode->has_failed || !runs[TD_SECOND_BASELINE].end)
		return NULL;
	TD_TRY(record_twin(scene, sites, TD_SECOND_BASELINE, runs[TD_SECOND_BASELINE]));
	return td_partings_find(&scene->noise, sites, &tapes[TD_BASELINE],
				&tapes[TD_SECOND_BASELINE]);
}

void td_scene_deinit(struct td_scene *scene)
{
	for (enum td_run_role role = 0; role < TD_RUN_ROLES; role++)
		td_tape_deinit(&scene->tapes[role]);
	td_partings_deinit(&scene->partings);
	td_partings_deinit(&scene->noise);
}
