#include "trace/replay/profile/flame.h"

static struct td_error *write_location(const struct td_place *place, uint64_t entry,
				       struct td_writer *out)
{
	td_write_text(out, place->module);
	td_write_char(out, '+');
	td_write_hex(out, entry);
	return td_writer_finish(out);
}

// Gives every path its node.
static struct td_error *sum_paths(struct td_flame *flame)
{
	const struct td_call_path *paths = flame->paths.nodes.items;
	TD_TRY(td_vec_resize(&flame->nodes, flame->paths.nodes.count));
	struct td_flame_node *nodes = flame->nodes.items;
	for (uint32_t i = 0; i < flame->nodes.count; i++) {
		uint32_t depth = paths[i].parent == TD_NONE ? 0 : nodes[paths[i].parent].depth + 1;
		nodes[i] = (struct td_flame_node){ i, depth, paths[i].instructions };
		flame->instructions += paths[i].instructions;
	}
	for (size_t i = flame->nodes.count; i--;) {
		if (paths[i].parent != TD_NONE)
			nodes[paths[i].parent].total_instructions += nodes[i].total_instructions;
	}
	return NULL;
}

// Keeps `under`, what it called and its callers.
static struct td_error *keep_subtree(struct td_flame *flame)
{
	enum relation { UNRELATED, CALLER, INSIDE };
	const struct td_call_path *paths = flame->paths.nodes.items;
	TD_AUTO_VEC TD_VEC(enum relation) relations = { 0 };
	TD_TRY(td_vec_resize(&relations, flame->nodes.count));
	for (uint32_t at = flame->under; at != TD_NONE; at = paths[at].parent)
		relations.items[at] = at == flame->under ? INSIDE : CALLER;
	size_t kept = 0;
	for (size_t i = 0; i < relations.count; i++) {
		if (paths[i].parent != TD_NONE && relations.items[paths[i].parent] == INSIDE)
			relations.items[i] = INSIDE;
		if (relations.items[i] != UNRELATED)
			flame->nodes.items[kept++] = flame->nodes.items[i];
	}
	flame->nodes.count = kept;
	return NULL;
}

static int by_weight(const void *a, const void *b)
{
	const struct td_flame_node *x = a, *y = b;
	return TD_COMPARE(y->total_instructions, x->total_instructions) ?: TD_COMPARE(x->id, y->id);
}

struct td_error *td_flame_read(const struct td_profile_filter *filter, struct td_flame *flame)
{
	TD_TRY(td_call_paths_read(filter, write_location, &flame->paths));
	TD_TRY(sum_paths(flame));
	uint64_t callers = 0;
	if (flame->under != TD_NONE) {
		if (flame->under >= flame->nodes.count)
			return td_error_new(TD_NOT_FOUND, "this profile has no call path %u",
					    flame->under);
		callers = flame->nodes.items[flame->under].depth;
		TD_TRY(keep_subtree(flame));
	}
	td_vec_sort(&flame->nodes, by_weight);
	flame->omitted = flame->nodes.count - TD_MIN(flame->nodes.count, callers + flame->limit);
	flame->nodes.count -= flame->omitted;
	return NULL;
}

void td_flame_deinit(struct td_flame *flame)
{
	td_call_paths_deinit(&flame->paths);
	td_vec_free(&flame->nodes);
}
