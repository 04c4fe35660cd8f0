// A window is a series of calls and choices. The best one to align by occurs once in each path. In
// a loop there is none, so the paths are aligned by their last rounds.
#include "trace/compare/align.h"

#define WINDOW_EVENTS 12
#define MAX_WINDOWS (1 << 18)
#define MAX_CALLBACKS_AHEAD 32
#define MAX_INSTRUCTIONS_AHEAD 4000000

enum role { LEADER, FOLLOWER };

struct window {
	struct td_spot first; // in the leader
	// Where the leader was just before that, and in which window; or TD_NONE.
	struct td_spot before;
	uint32_t window_before;
	struct td_spot last; // in the follower
	uint64_t counts[2];
};

struct aligner {
	TD_VEC(struct window) windows; // in the order in which the leader first has them
	struct td_map window_by_key;

	// Of the path that is being read:
	enum role role;
	uint64_t events[WINDOW_EVENTS], event_count;
	uint32_t latest;
	struct td_spot latest_spot;
};

static void aligner_deinit(struct aligner *aligner)
{
	td_vec_free(&aligner->windows);
	td_map_free(&aligner->window_by_key);
}

static struct td_error *add_event(struct aligner *aligner, uint64_t event, struct td_spot spot)
{
	aligner->events[aligner->event_count++ % WINDOW_EVENTS] = event;
	if (aligner->event_count < WINDOW_EVENTS)
		return NULL;
	uint64_t key = 0;
	for (size_t i = 0; i < WINDOW_EVENTS; i++)
		key = key * 0x100000001b3 +
		      aligner->events[(aligner->event_count + i) % WINDOW_EVENTS];
	uint32_t number = td_map_get(&aligner->window_by_key, key);
	if (number == TD_NONE && aligner->role == LEADER && aligner->windows.count < MAX_WINDOWS) {
		number = (uint32_t)aligner->windows.count;
		TD_TRY(td_vec_push(&aligner->windows,
				   (struct window){ spot, aligner->latest_spot, aligner->latest }));
		TD_TRY(td_map_put(&aligner->window_by_key, key, number));
	}
	if (number != TD_NONE) {
		aligner->windows.items[number].counts[aligner->role]++;
		aligner->windows.items[number].last = spot;
	}
	if (aligner->role == LEADER) {
		aligner->latest = number;
		aligner->latest_spot = spot;
	}
	return NULL;
}

static struct td_error *read_path(struct aligner *aligner, struct td_path *path, enum role role)
{
	aligner->role = role;
	aligner->event_count = 0;
	for (;;) {
		for (size_t i = 0; i < path->leg.count; i++) {
			const struct td_diff_part *part = td_path_part(path, i);
			if (part->is_own_choice)
				TD_TRY(add_event(
					aligner,
					td_key_mix(part->line ?: part->site, td_path_held(path, i)),
					path->leg.items[i].spot));
		}
		path->leg.count = 0;
		if (path->move.kind == TD_MOVE_END)
			return NULL;
		if (path->move.kind == TD_MOVE_GAP)
			aligner->event_count = 0;
		else if (path->move.kind == TD_MOVE_CALL)
			TD_TRY(add_event(aligner, path->move.key, path->move.to));
		TD_TRY(td_path_next(path));
	}
}

struct meeting {
	bool is_found;
	struct td_spot spots[2]; // by role
};

static struct meeting meet_at(const struct aligner *aligner, uint32_t number, struct td_spot leader)
{
	if (number == TD_NONE || !aligner->windows.items[number].counts[FOLLOWER])
		return (struct meeting){ 0 };
	return (struct meeting){ true, { leader, aligner->windows.items[number].last } };
}

// A window that only the leader has, after some that both have, lies past a divergence.
static struct meeting choose(const struct aligner *aligner)
{
	td_vec_each (window, &aligner->windows) {
		if (window->counts[LEADER] == 1 && window->counts[FOLLOWER] == 1)
			return (struct meeting){ true, { window->first, window->last } };
		struct meeting before = meet_at(aligner, window->window_before, window->before);
		if (!window->counts[FOLLOWER] && before.is_found)
			return before;
	}
	return meet_at(aligner, aligner->latest, aligner->latest_spot);
}

struct td_error *td_paths_align(struct td_path *here, struct td_path *there, bool *ret)
{
	// The leader is the one that lost something, so the other has its first windows.
	bool there_leads = here->has_start && here->move.kind != TD_MOVE_GAP;
	struct td_path *leader = there_leads ? there : here, *follower = there_leads ? here : there;
	TD_CLEANUP(aligner_deinit) struct aligner aligner = { .latest = TD_NONE };
	leader->leg.count = follower->leg.count = 0;
	TD_TRY(read_path(&aligner, leader, LEADER));
	TD_TRY(read_path(&aligner, follower, FOLLOWER));
	struct meeting meeting = choose(&aligner);
	*ret = meeting.is_found;
	leader->reader.instructions = follower->reader.instructions = 0;
	leader->is_cut_short = follower->is_cut_short = false;
	if (!meeting.is_found)
		return NULL;
	TD_TRY(td_path_start_at(leader, &leader->strand, meeting.spots[LEADER]));
	return td_path_start_at(follower, &follower->strand, meeting.spots[FOLLOWER]);
}

struct td_error *td_path_look_ahead(const struct td_path *path, uint64_t key, size_t *ret)
{
	TD_CLEANUP(td_path_deinit) struct td_path scout = { path->parts, path->walks_all };
	scout.reader.instructions = TD_DIFF_MAX_INSTRUCTIONS - MAX_INSTRUCTIONS_AHEAD;
	TD_TRY(td_path_start_at(&scout, &path->strand, path->move.to));
	*ret = 0;
	for (size_t distance = 1; distance <= MAX_CALLBACKS_AHEAD && !*ret; distance++) {
		TD_TRY(td_path_leave(&scout, 1));
		if (scout.move.kind != TD_MOVE_RETURN)
			break;
		TD_TRY(td_path_next(&scout));
		*ret = td_move_enters(&scout.move) && scout.move.key == key ? distance : 0;
	}
	return NULL;
}
