// The heaviest paths of calls, as a tree.
#include "base/json.h"
#include "base/paging.h"
#include "trace/questions/arguments.h"
#include "trace/replay/own.h"
#include "trace/replay/profile/flame.h"

#define DEFAULT_LIMIT 1000

static struct td_error *write_node(struct td_trace *trace, const struct td_flame *flame,
				   const struct td_flame_node *node, struct td_json *json)
{
	const struct td_call_path *path = &flame->paths.nodes.items[node->id];
	struct td_place place = { .function = flame->paths.names.list.items[path->name] };
	bool is_own = false;
	if (path->module != TD_NONE) {
		TD_TRY(td_place_find(trace, path->module, path->entry, &place));
		TD_TRY(td_is_own_function(trace, path->module, path->entry, &is_own));
	}
	td_json_begin_object(json, NULL);
	td_json_u64(json, "id", node->id);
	td_json_u64_if(json, "parent", path->parent != TD_NONE, path->parent);
	td_json_u64(json, "depth", node->depth);
	td_json_string(json, "function", place.function);
	td_json_string(json, "module", place.module);
	td_json_address(json, "offset", path->entry);
	td_json_bool(json, "own", is_own);
	td_json_u64(json, "selfInstructions", path->instructions);
	td_json_u64(json, "totalInstructions", node->total_instructions);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_paths(const struct td_query *query)
{
	struct td_profile_filter filter;
	TD_TRY(td_read_profile_filter(query, &filter));
	TD_CLEANUP(td_flame_deinit)
	struct td_flame flame = { (uint32_t)td_get_u64(query->args, "under", TD_NONE),
				  td_get_u64(query->args, "limit", DEFAULT_LIMIT) };
	TD_TRY(td_flame_read(&filter, &flame));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "instructions", flame.instructions);
	td_json_u64(&json, "omitted", flame.omitted);
	td_json_string(&json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_begin_array(&json, "paths");
	td_vec_each (node, &flame.nodes)
		TD_TRY(write_node(query->trace, &flame, node, &json));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "tid", TD_STRING },
	{ "module", TD_STRING },
	{ "under", TD_INTEGER, 0, INT32_MAX },
	{ "limit", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_paths_question = {
	.path = "/v1/traces/{id}/paths",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_paths,
};
