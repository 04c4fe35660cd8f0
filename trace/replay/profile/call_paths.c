#include "trace/replay/profile/call_paths.h"

struct folder {
	struct td_trace *trace;
	td_path_namer *name;
	struct td_call_paths *paths;
	TD_VEC(struct td_profile_row) rows;
	TD_VEC(struct td_context_row) contexts;
	struct td_map name_by_row, node_by_context, node_by_key;
	TD_VEC(uint32_t) path; // scratch, innermost first
};

static void folder_deinit(struct folder *folder)
{
	td_vec_free(&folder->rows);
	td_vec_free(&folder->contexts);
	td_map_free(&folder->name_by_row);
	td_map_free(&folder->node_by_context);
	td_map_free(&folder->node_by_key);
	td_vec_free(&folder->path);
}

static struct td_error *find_name(struct folder *folder, uint32_t row, uint32_t *ret)
{
	*ret = td_map_get(&folder->name_by_row, row);
	if (*ret != TD_NONE)
		return NULL;
	const struct td_profile_row *function = &folder->rows.items[row];
	struct td_place place;
	TD_TRY(td_place_find(folder->trace, function->module, function->entry, &place));
	TD_AUTO_WRITER struct td_writer name = { 0 };
	TD_TRY(folder->name(&place, function->entry, &name));
	TD_TRY(td_names_intern(&folder->paths->names, name.data, ret));
	return td_map_put(&folder->name_by_row, row, *ret);
}

// Moves *node to its child of that name.
static struct td_error *descend(struct folder *folder, uint32_t name,
				const struct td_profile_row *function, uint32_t *node)
{
	struct td_call_path child = { *node, name, .module = function->module,
				      .entry = function->entry };
	uint64_t key = (uint64_t)child.parent << 32 | name;
	*node = td_map_get(&folder->node_by_key, key);
	if (*node != TD_NONE)
		return NULL;
	*node = (uint32_t)folder->paths->nodes.count;
	TD_TRY(td_vec_push(&folder->paths->nodes, child));
	return td_map_put(&folder->node_by_key, key, *node);
}

static struct td_error *find_node(struct folder *folder, uint32_t context, uint32_t *ret)
{
	*ret = TD_NONE;
	folder->path.count = 0;
	while (context < folder->contexts.count &&
	       (*ret = td_map_get(&folder->node_by_context, context)) == TD_NONE) {
		TD_TRY(td_vec_push(&folder->path, context));
		context = folder->contexts.items[context].parent;
	}
	uint32_t name = 0;
	if (context == TD_LOST_CONTEXT) {
		TD_TRY(td_names_intern(&folder->paths->names, "[truncated]", &name));
		TD_TRY(descend(folder, name, &(struct td_profile_row){ .module = TD_NONE }, ret));
	}
	for (size_t i = folder->path.count; i--;) {
		context = folder->path.items[i];
		uint32_t row = folder->contexts.items[context].row;
		TD_TRY(find_name(folder, row, &name));
		TD_TRY(descend(folder, name, &folder->rows.items[row], ret));
		TD_TRY(td_map_put(&folder->node_by_context, context, *ret));
	}
	return NULL;
}

struct td_error *td_call_paths_read(const struct td_profile_filter *filter, td_path_namer *name,
				    struct td_call_paths *paths)
{
	TD_CLEANUP(folder_deinit) struct folder folder = { filter->trace, name, paths };
	TD_TRY(td_trace_read_array(folder.trace, "profile", &folder.rows));
	TD_TRY(td_trace_read_array(folder.trace, "contexts", &folder.contexts));
	for (uint32_t i = 0; i < folder.contexts.count; i++) {
		const struct td_context_row *context = &folder.contexts.items[i];
		if (!td_profile_filter_has_row(filter, &folder.rows.items[context->row]))
			continue;
		uint32_t node = 0;
		TD_TRY(find_node(&folder, i, &node));
		paths->nodes.items[node].instructions += context->self_instructions;
	}
	return NULL;
}

void td_call_paths_deinit(struct td_call_paths *paths)
{
	td_vec_free(&paths->nodes);
	td_names_deinit(&paths->names);
}
