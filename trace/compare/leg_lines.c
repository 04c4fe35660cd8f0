#include "trace/compare/leg_lines.h"

#define NOWHERE SIZE_MAX
#define MAX_FUNCTIONS 8

// One line of a leg.
struct tally {
	uint64_t line;
	size_t choices, sites; // own ones: how many were made, and by how many instructions
};

struct summary {
	const struct td_path *path;
	TD_VEC(struct tally) tallies;
	struct td_map tally_by_line, sites;
	uint64_t functions[MAX_FUNCTIONS]; // that its parts were compiled into
	size_t function_count;
};

static void summary_deinit(struct summary *summary)
{
	td_vec_free(&summary->tallies);
	td_map_free(&summary->tally_by_line);
	td_map_free(&summary->sites);
}

static struct tally *tally_of(const struct summary *summary, uint64_t line)
{
	uint32_t number = td_map_get(&summary->tally_by_line, line);
	return number == TD_NONE ? NULL : &summary->tallies.items[number];
}

static void note_function(struct summary *summary, uint64_t function)
{
	for (size_t i = 0; i < summary->function_count; i++) {
		if (summary->functions[i] == function)
			return;
	}
	if (summary->function_count < MAX_FUNCTIONS)
		summary->functions[summary->function_count++] = function;
}

static struct td_error *summarise(struct summary *summary)
{
	for (size_t i = 0; i < summary->path->leg.count; i++) {
		const struct td_diff_part *part = td_path_part(summary->path, i);
		note_function(summary, part->function);
		if (!part->line)
			continue;
		if (!td_keys_have(&summary->tally_by_line, part->line)) {
			TD_TRY(td_vec_push(&summary->tallies, (struct tally){ part->line }));
			TD_TRY(td_map_put(&summary->tally_by_line, part->line,
					  (uint32_t)summary->tallies.count - 1));
		}
		if (!part->is_own_choice)
			continue;
		struct tally *tally = tally_of(summary, part->line);
		tally->choices++;
		tally->sites += !td_keys_have(&summary->sites, part->site);
		TD_TRY(td_map_put(&summary->sites, part->site, 0));
	}
	return NULL;
}

// Whether the other build has code for the line, where its leg could have run it.
static bool could_run(const struct summary *other, const struct td_diff_part *part)
{
	const struct td_diff_code *code = other->path->parts->code;
	for (size_t i = 0; i < other->function_count; i++) {
		if (td_keys_have(&code->outline, td_key_mix(other->functions[i], part->line)))
			return true;
	}
	return !code->outline.count;
}

static bool is_shared_choice(const struct td_diff_part *part, const struct summary *other)
{
	return part->is_choice && tally_of(other, part->line);
}

// The choice that led to the first line which only this leg ran, or NOWHERE.
static size_t find_lone_line(const struct summary *summary, const struct summary *other)
{
	size_t choice = NOWHERE;
	for (size_t i = 0; i < summary->path->leg.count; i++) {
		const struct td_diff_part *part = td_path_part(summary->path, i);
		if (choice != NOWHERE && part->line && part->is_firm && !part->is_edited &&
		    !tally_of(other, part->line) && could_run(other, part))
			return choice;
		choice = is_shared_choice(part, other) ? i : choice;
	}
	return NOWHERE;
}

// Whether the other leg went round a loop more often. One that was unrolled or turned in one build
// has another number of instructions that choose, and does not count.
static bool has_fewer_rounds(const struct summary *summary, const struct summary *other)
{
	td_vec_each (ours, &summary->tallies) {
		const struct tally *theirs = tally_of(other, ours->line);
		if (theirs && theirs->sites == ours->sites && theirs->choices > ours->choices)
			return true;
	}
	return false;
}

// The last of the own choices that both legs make on the same lines, or NOWHERE.
static size_t find_last_in_step(const struct td_path *here, const struct td_path *there,
				size_t *ret_there)
{
	size_t last = NOWHERE;
	for (size_t i = 0, j = 0; td_leg_reach_own_choice(here, &i) &&
				  td_leg_reach_own_choice(there, &j) &&
				  td_path_part(here, i)->line == td_path_part(there, j)->line;) {
		last = i++;
		*ret_there = j++;
	}
	return last;
}

// Moves to the last of the next run of choices on one line that both legs ran.
static bool reach_shared_choice(const struct summary *summary, const struct summary *other,
				size_t *visit, size_t limit)
{
	size_t found = NOWHERE;
	for (size_t i = *visit + 1; i < limit; i++) {
		const struct td_diff_part *part = td_path_part(summary->path, i);
		if (found != NOWHERE && part->is_firm &&
		    part->line != td_path_part(summary->path, found)->line)
			break;
		if (is_shared_choice(part, other))
			found = i;
	}
	*visit = found;
	return found != NOWHERE;
}

// The visit of the other leg that stands for a choice. Returns whether all choices before agree.
static bool find_counterpart(const struct summary *summary, size_t choice,
			     const struct summary *other, size_t *ret)
{
	size_t i = NOWHERE, j = NOWHERE;
	while (reach_shared_choice(summary, other, &i, choice + 1) &&
	       reach_shared_choice(other, summary, &j, other->path->leg.count) &&
	       td_path_part(summary->path, i)->line == td_path_part(other->path, j)->line) {
		*ret = j;
		if (i == choice)
			return true;
	}
	uint64_t line = td_path_part(summary->path, choice)->line;
	bool is_choice = false;
	for (j = 0; j < other->path->leg.count; j++) {
		const struct td_diff_part *part = td_path_part(other->path, j);
		if (part->line == line && part->is_choice >= is_choice) {
			is_choice = part->is_choice;
			*ret = j;
		}
	}
	return false;
}

// A choice in both legs.
struct fork {
	size_t here, there;
	bool is_direct;
};

// Of the choices that either leg names, the one that comes first.
static struct fork first_fork(const struct summary *here, size_t ours, const struct summary *there,
			      size_t theirs)
{
	struct fork a = { .here = ours }, b = { .there = theirs };
	a.is_direct = ours != NOWHERE && find_counterpart(here, ours, there, &a.there);
	b.is_direct = theirs != NOWHERE && find_counterpart(there, theirs, here, &b.here);
	if (ours == NOWHERE || theirs == NOWHERE)
		return ours == NOWHERE ? b : a;
	return (a.is_direct == b.is_direct ? a.here <= b.here : a.is_direct) ? a : b;
}

// One build then knows the arguments of the function that it inlined, and may skip some checks.
static bool inline_differently(const struct summary *here, const struct summary *there)
{
	return here->function_count > 1 || there->function_count > 1;
}

static bool went_alike(const struct summary *here, const struct summary *there, struct fork fork)
{
	const struct td_diff_part *part = td_path_part(here->path, fork.here);
	unsigned held = td_path_held(here->path, fork.here);
	return held && held == td_path_held(there->path, fork.there) && !part->is_edited &&
	       (inline_differently(here, there) ||
		tally_of(here, part->line)->choices == tally_of(there, part->line)->choices);
}

// A line may have several jumps, and the builds need not keep the same ones.
static bool is_sure(const struct summary *here, const struct summary *there, struct fork fork)
{
	const struct td_diff_part *ours = td_path_part(here->path, fork.here);
	const struct td_diff_part *theirs = td_path_part(there->path, fork.there);
	return fork.is_direct && !went_alike(here, there, fork) &&
	       !inline_differently(here, there) &&
	       (ours->is_edited || ours->condition / 2 == theirs->condition / 2);
}

static bool has_edited_choice(const struct td_path *path, size_t from)
{
	for (size_t i = from; i < path->leg.count; i++) {
		if (td_path_part(path, i)->is_edited && td_path_part(path, i)->is_choice)
			return true;
	}
	return false;
}

// A choice that went alike can only stand for a later one, which an edit took out of one build.
static void judge(const struct summary *here, const struct summary *there, struct fork fork,
		  struct td_parting *ret)
{
	if (!went_alike(here, there, fork) || has_edited_choice(here->path, fork.here) ||
	    has_edited_choice(there->path, fork.there))
		*ret = td_parting_at(here->path, fork.here, there->path, fork.there,
				     is_sure(here, there, fork));
}

static size_t count_same_sites(const struct td_path *here, const struct td_path *there)
{
	size_t count = 0, most = TD_MIN(here->leg.count, there->leg.count);
	while (count < most && td_path_part(here, count)->site == td_path_part(there, count)->site)
		count++;
	return count;
}

static bool have_same_lines(const struct td_path *here, const struct td_path *there)
{
	size_t i = 0, j = 0;
	while (i < here->leg.count && j < there->leg.count) {
		uint64_t line = td_path_part(here, i)->line;
		if (line != td_path_part(there, j)->line)
			return false;
		ptrdiff_t excess = 0; // of own choices
		for (; i < here->leg.count && td_path_part(here, i)->line == line; i++)
			excess += td_path_part(here, i)->is_own_choice;
		for (; j < there->leg.count && td_path_part(there, j)->line == line; j++)
			excess -= td_path_part(there, j)->is_own_choice;
		if (excess)
			return false;
	}
	return i == here->leg.count && j == there->leg.count;
}

static bool is_cut(const struct td_path *path)
{
	return path->move.kind >= TD_MOVE_FULL;
}

struct td_error *td_legs_compare_lines(const struct td_path *here, const struct td_path *there,
				       struct td_parting *ret)
{
	// A library may have a callback inlined in one build, and call it many times in the other.
	if (!here->leg.count || !there->leg.count || have_same_lines(here, there) ||
	    td_path_part(here, 0)->function != td_path_part(there, 0)->function)
		return NULL;
	TD_CLEANUP(summary_deinit) struct summary a = { here };
	TD_CLEANUP(summary_deinit) struct summary b = { there };
	TD_TRY(summarise(&a));
	TD_TRY(summarise(&b));
	size_t ours = find_lone_line(&a, &b), theirs = find_lone_line(&b, &a);
	// A leg that was cut might yet have run the other's line.
	if (ours == NOWHERE || theirs == NOWHERE) {
		ours = is_cut(there) ? NOWHERE : ours;
		theirs = is_cut(here) ? NOWHERE : theirs;
	}
	struct fork fork = { .here = NOWHERE, .is_direct = true };
	if (ours != NOWHERE || theirs != NOWHERE)
		fork = first_fork(&a, ours, &b, theirs);
	else if (td_path_part(here, 0)->site != td_path_part(there, 0)->site &&
		 ((!is_cut(here) && has_fewer_rounds(&a, &b)) ||
		  (!is_cut(there) && has_fewer_rounds(&b, &a))))
		fork.here = find_last_in_step(here, there, &fork.there);
	if (fork.here != NOWHERE && td_path_part(here, fork.here)->line)
		judge(&a, &b, fork, ret);
	return NULL;
}

struct td_error *td_legs_find_last_choice(const struct td_path *here, const struct td_path *there,
					  struct td_parting *ret)
{
	// An indirect call, or one that threw in one run.
	size_t same = count_same_sites(here, there);
	if (same && (td_path_part(here, same - 1)->is_call || same == here->leg.count ||
		     same == there->leg.count)) {
		*ret = td_parting_at(here, same - 1, there, same - 1, true);
		return NULL;
	}
	TD_CLEANUP(summary_deinit) struct summary a = { here };
	TD_CLEANUP(summary_deinit) struct summary b = { there };
	TD_TRY(summarise(&a));
	TD_TRY(summarise(&b));
	size_t last = NOWHERE;
	for (size_t i = 0; i < here->leg.count; i++) {
		const struct td_diff_part *part = td_path_part(here, i);
		if ((part->is_choice || part->is_call) && tally_of(&b, part->line))
			last = i;
	}
	if (last == NOWHERE)
		return NULL;
	struct fork fork = first_fork(&a, last, &b, NOWHERE);
	*ret = td_parting_at(here, fork.here, there, fork.there, is_sure(&a, &b, fork));
	return NULL;
}

bool td_leg_ends_in_lost_line(const struct td_path *path, const struct td_path *other)
{
	const struct td_map *outline = &other->parts->code->outline;
	if (!outline->count || !path->leg.count)
		return false;
	const struct td_diff_part *part = td_path_part(path, path->leg.count - 1);
	return part->line && !td_keys_have(outline, td_key_mix(part->function, part->line));
}
