#include "trace/compare/suspects/partings.h"

// A compiler moves a line past this many others, at most.
#define VICINITY 10
// The search for the next common item widens from the first of these to the second.
#define NEAR_ITEMS 8
#define FAR_ITEMS 4096
// Searching ends after this many items, and the rest of the tapes is taken as alike.
#define MAX_SEARCHED_ITEMS 20000000
// Passing over a call costs as much as this many lines, since calls are seldom reordered.
#define CALL_COST 3

// What remains of one call's items.
struct rest {
	const struct td_tape_item *items;
	uint32_t at, end;
};

struct level {
	struct rest here, there;
	uint32_t branch;	   // as in td_tape_parting
	uint32_t recent[VICINITY]; // the latest sites of either side
	uint32_t recent_count;
};

struct sighting {
	uint32_t search; // the number of the search that made it
	uint32_t position, cost;
};

struct aligner {
	const struct td_own_sites *sites;
	struct td_partings *partings;
	TD_VEC(struct level) levels;
	TD_VEC(struct sighting) sightings; // by site, with one more for calls without a name
	uint32_t searches;
	uint64_t searched;
};

static const struct td_own_site *site_of(const struct aligner *aligner, uint32_t site)
{
	static const struct td_own_site nameless = { .file = TD_NONE, .is_call = true };
	return site == TD_NONE ? &nameless : &aligner->sites->list.items[site];
}

static struct sighting *sighting_of(struct aligner *aligner, uint32_t site)
{
	return &aligner->sightings.items[site == TD_NONE ? aligner->sightings.count - 1 : site];
}

static bool is_unmatched(const struct aligner *aligner, uint32_t site)
{
	return td_site_is_unmatched(aligner->sites, site_of(aligner, site));
}

static void pass_unmatched(const struct aligner *aligner, struct rest *rest)
{
	while (rest->at < rest->end && is_unmatched(aligner, rest->items[rest->at].site))
		rest->at++;
}

static uint32_t cost_of(const struct aligner *aligner, uint32_t site)
{
	return site_of(aligner, site)->is_call ? CALL_COST : 1;
}

// Moves both sides to the nearest common item, if reaching it costs less than `limit`. Their ends
// count as one.
static bool meet_within(struct aligner *aligner, struct rest *here, struct rest *there,
			uint32_t limit)
{
	uint32_t search = ++aligner->searches, there_cost = 0, at = there->at;
	for (; at < there->end && there_cost < limit; at = there->items[at].next) {
		uint32_t site = there->items[at].site;
		struct sighting *sighting = sighting_of(aligner, site);
		if (sighting->search != search && !is_unmatched(aligner, site))
			*sighting = (struct sighting){ search, at, there_cost };
		there_cost += cost_of(aligner, site);
	}
	uint32_t best = limit, best_here = 0, best_there = 0, cost = 0;
	for (at = here->at; at < here->end && cost < best; at = here->items[at].next) {
		const struct sighting *sighting = sighting_of(aligner, here->items[at].site);
		if (sighting->search == search && cost + sighting->cost < best) {
			best = cost + sighting->cost;
			best_here = at;
			best_there = sighting->position;
		}
		cost += cost_of(aligner, here->items[at].site);
	}
	aligner->searched += cost + there_cost;
	if (best == limit && cost + there_cost >= limit)
		return false;
	here->at = best < limit ? best_here : here->end;
	there->at = best < limit ? best_there : there->end;
	return true;
}

static bool is_near(const struct level *level, struct rest other, uint32_t site)
{
	for (uint32_t i = 0; i < TD_MIN(level->recent_count, VICINITY); i++) {
		if (level->recent[i] == site)
			return true;
	}
	for (unsigned i = 0; i < VICINITY && other.at < other.end; i++) {
		if (other.items[other.at].site == site)
			return true;
		other.at = other.items[other.at].next;
	}
	return false;
}

// Whether what one side passed over is more than a compiler could have moved or merged.
static bool is_telling(const struct aligner *aligner, const struct level *level,
		       struct rest skipped, struct rest other)
{
	for (unsigned count = 0; skipped.at < skipped.end;
	     skipped.at = skipped.items[skipped.at].next) {
		uint32_t number = skipped.items[skipped.at].site;
		const struct td_own_site *site = site_of(aligner, number);
		if (site->is_call || aligner->sites->is_same_build)
			return true;
		if (is_unmatched(aligner, number) || !site->has_code[TD_FAILING_RUN] ||
		    !site->has_code[TD_BASELINE])
			continue;
		if (++count > VICINITY || !is_near(level, other, number))
			return true;
	}
	return false;
}

// Only the start of what the second tape did alone would have run in the first too.
static struct td_error *add_ghosts(struct aligner *aligner, struct rest skipped, uint32_t position)
{
	for (unsigned i = 0; i < VICINITY / 2 && skipped.at < skipped.end; i++) {
		uint32_t number = skipped.items[skipped.at].site;
		const struct td_own_site *site = site_of(aligner, number);
		if (!site->is_call &&
		    (site->is_changed ? !site->hits[TD_FAILING_RUN] :
					!site->has_code[TD_FAILING_RUN]) &&
		    aligner->partings->ghosts.count < TD_MAX_TAPE_ITEMS)
			TD_TRY(td_vec_push(&aligner->partings->ghosts,
					   (struct td_ghost){ position, number }));
		skipped.at = skipped.items[skipped.at].next;
	}
	return NULL;
}

static void remember(struct level *level, uint32_t site)
{
	level->recent[level->recent_count++ % VICINITY] = site;
}

static struct td_error *part(struct aligner *aligner, struct level *level)
{
	struct rest here = level->here, there = level->there;
	for (uint32_t limit = NEAR_ITEMS; !meet_within(aligner, &level->here, &level->there, limit);
	     limit *= 8) {
		if (limit >= FAR_ITEMS) {
			level->here.at = here.end;
			level->there.at = there.end;
			break;
		}
	}
	struct rest skipped_here = { here.items, here.at, level->here.at };
	struct rest skipped_there = { there.items, there.at, level->there.at };
	TD_TRY(add_ghosts(aligner, skipped_there, here.at));
	if (is_telling(aligner, level, skipped_here, there) ||
	    is_telling(aligner, level, skipped_there, here)) {
		struct td_tape_parting parting = { here.at, level->here.at, there.at,
						   level->there.at, level->branch };
		return td_vec_push(&aligner->partings->list, parting);
	}
	for (uint32_t at = here.at; at < level->here.at; at++)
		remember(level, here.items[at].site);
	for (uint32_t at = there.at; at < level->there.at; at++)
		remember(level, there.items[at].site);
	return NULL;
}

static struct td_error *advance(struct aligner *aligner)
{
	struct level *level = td_vec_last(&aligner->levels);
	struct rest *here = &level->here, *there = &level->there;
	pass_unmatched(aligner, here);
	pass_unmatched(aligner, there);
	if (here->at == here->end && there->at == there->end) {
		aligner->levels.count--;
		return NULL;
	}
	if (here->at == here->end || there->at == there->end ||
	    here->items[here->at].site != there->items[there->at].site)
		return part(aligner, level);

	const struct td_tape_item *item = &here->items[here->at], *twin = &there->items[there->at];
	struct level callee = { .here = { here->items, here->at + 1, item->next },
				.there = { there->items, there->at + 1, twin->next },
				.branch = level->branch };
	bool is_call = site_of(aligner, item->site)->is_call;
	if (!is_call) {
		level->branch = here->at;
		remember(level, item->site);
	}
	here->at = item->next;
	there->at = twin->next;
	return is_call ? td_vec_push(&aligner->levels, callee) : NULL;
}

static void aligner_deinit(struct aligner *aligner)
{
	td_vec_free(&aligner->levels);
	td_vec_free(&aligner->sightings);
}

struct td_error *td_partings_find(struct td_partings *partings, const struct td_own_sites *sites,
				  const struct td_tape *here, const struct td_tape *there)
{
	partings->list.count = partings->ghosts.count = 0;
	TD_CLEANUP(aligner_deinit) struct aligner aligner = { sites, partings };
	struct level top = { .here = { here->items.items, 0, (uint32_t)here->items.count },
			     .there = { there->items.items, 0, (uint32_t)there->items.count },
			     .branch = TD_NONE };
	TD_TRY(td_vec_resize(&aligner.sightings, sites->list.count + 1));
	TD_TRY(td_vec_push(&aligner.levels, top));
	while (aligner.levels.count && partings->list.count < TD_MAX_PARTINGS &&
	       aligner.searched < MAX_SEARCHED_ITEMS)
		TD_TRY(advance(&aligner));
	return NULL;
}

void td_partings_deinit(struct td_partings *partings)
{
	td_vec_free(&partings->list);
	td_vec_free(&partings->ghosts);
}
