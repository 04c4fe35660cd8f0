#include "trace/compare/legs.h"

struct td_parting td_parting_at(const struct td_path *here, size_t i, const struct td_path *there,
				size_t j, bool is_direct)
{
	const struct td_diff_part *part = td_path_part(here, i);
	return (struct td_parting){ true, here->leg.items[i].spot, there->leg.items[j].spot,
				    part->line ?: part->site, is_direct };
}

bool td_leg_reach_own_choice(const struct td_path *path, size_t *visit)
{
	while (*visit < path->leg.count && !td_path_part(path, *visit)->is_own_choice)
		++*visit;
	return *visit < path->leg.count;
}

struct td_parting td_legs_compare_choices(struct td_legs *legs, const struct td_path *here,
					  const struct td_path *there)
{
	for (; !legs->is_loose; legs->here++, legs->there++) {
		bool has_ours = td_leg_reach_own_choice(here, &legs->here);
		if (!td_leg_reach_own_choice(there, &legs->there) || !has_ours)
			break;
		legs->is_loose = td_path_part(here, legs->here)->site !=
				 td_path_part(there, legs->there)->site;
		uint64_t ours = here->leg.items[legs->here].outcome;
		uint64_t theirs = there->leg.items[legs->there].outcome;
		if (!legs->is_loose && ours && theirs && ours != theirs)
			return td_parting_at(here, legs->here, there, legs->there, true);
	}
	return (struct td_parting){ 0 };
}

void td_legs_reset(struct td_legs *legs)
{
	if (legs->searched.capacity)
		td_map_free(&legs->searched);
	*legs = (struct td_legs){ 0 };
}

struct td_error *td_legs_find_inlined(struct td_legs *legs, const struct td_path *other,
				      const struct td_move *move, bool *ret)
{
	*ret = false;
	// Only another build, which has an outline, can have inlined differently.
	if (move->kind > TD_MOVE_CALLBACK || !other->parts->code->outline.count)
		return NULL;
	uint64_t search = td_key_mix((uintptr_t)other, move->key);
	uint32_t visit =
		td_keys_have(&legs->searched, search) ? td_map_get(&legs->searched, search) : 0;
	while (visit < other->leg.count &&
	       !td_diff_part_is_in(other->parts, td_path_part(other, visit), move->key))
		visit++;
	*ret = visit < other->leg.count;
	return td_map_put(&legs->searched, search, visit);
}

static void drop_visits(struct td_path *path, size_t *count)
{
	path->leg.count -= *count;
	if (*count)
		memmove(path->leg.items, path->leg.items + *count,
			path->leg.count * sizeof(*path->leg.items));
	*count = 0;
}

void td_legs_make_room(struct td_legs *legs, struct td_path *here, struct td_path *there)
{
	legs->is_partial = true;
	td_map_free(&legs->searched);
	if (!legs->is_loose) {
		drop_visits(here, &legs->here);
		drop_visits(there, &legs->there);
	}
	struct td_path *paths[] = { here, there };
	for (size_t i = 0; i < TD_COUNT(paths); i++) {
		if (paths[i]->leg.count < TD_MAX_LEG_VISITS)
			continue;
		paths[i]->leg.count = 0;
		legs->is_loose = true;
	}
}
