#include "trace/questions/folded.h"

#include "trace/replay/places.h"

// A path, by the names along it.
struct node {
	uint32_t parent; // or TD_NONE
	uint32_t name;
	uint64_t instructions;
};

struct folder {
	struct td_trace *trace;
	TD_VEC(struct td_profile_row) rows;
	TD_VEC(struct td_context_row) contexts;
	TD_VEC(struct node) nodes;
	struct td_names names;
	struct td_map name_by_row, node_by_context, node_by_key;
	TD_VEC(uint32_t) path; // scratch, innermost first
};

static void folder_deinit(struct folder *folder)
{
	td_vec_free(&folder->rows);
	td_vec_free(&folder->contexts);
	td_vec_free(&folder->nodes);
	td_names_deinit(&folder->names);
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
	td_write_printable(&name, place.function ?: place.module);
	if (!place.function) {
		td_write_char(&name, '+');
		td_write_hex(&name, function->entry);
	}
	TD_TRY(td_writer_finish(&name));
	for (char *separator = name.data; (separator = strchr(separator, ';'));)
		*separator = ':';
	TD_TRY(td_names_intern(&folder->names, name.data, ret));
	return td_map_put(&folder->name_by_row, row, *ret);
}

// Moves *node to its child of that name.
static struct td_error *descend(struct folder *folder, uint32_t name, uint32_t *node)
{
	struct node child = { *node, name };
	uint64_t key = (uint64_t)child.parent << 32 | name;
	*node = td_map_get(&folder->node_by_key, key);
	if (*node != TD_NONE)
		return NULL;
	*node = (uint32_t)folder->nodes.count;
	TD_TRY(td_vec_push(&folder->nodes, child));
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
		TD_TRY(td_names_intern(&folder->names, "[truncated]", &name));
		TD_TRY(descend(folder, name, ret));
	}
	for (size_t i = folder->path.count; i--;) {
		context = folder->path.items[i];
		TD_TRY(find_name(folder, folder->contexts.items[context].row, &name));
		TD_TRY(descend(folder, name, ret));
		TD_TRY(td_map_put(&folder->node_by_context, context, *ret));
	}
	return NULL;
}

static struct td_error *write_line(struct folder *folder, uint32_t node, struct td_writer *out)
{
	folder->path.count = 0;
	for (uint32_t at = node; at != TD_NONE; at = folder->nodes.items[at].parent)
		TD_TRY(td_vec_push(&folder->path, folder->nodes.items[at].name));
	for (size_t i = folder->path.count; i--;) {
		td_write_text(out, folder->names.list.items[folder->path.items[i]]);
		td_write_char(out, i ? ';' : ' ');
	}
	td_write_decimal(out, folder->nodes.items[node].instructions);
	td_write_char(out, '\n');
	return NULL;
}

struct td_error *td_folded_write(const struct td_profile_filter *filter, struct td_writer *out)
{
	TD_CLEANUP(folder_deinit) struct folder folder = { filter->trace };
	TD_TRY(td_trace_read_array(folder.trace, "profile", &folder.rows));
	TD_TRY(td_trace_read_array(folder.trace, "contexts", &folder.contexts));
	for (uint32_t i = 0; i < folder.contexts.count; i++) {
		const struct td_context_row *context = &folder.contexts.items[i];
		if (!td_profile_filter_has_row(filter, &folder.rows.items[context->row]))
			continue;
		uint32_t node = 0;
		TD_TRY(find_node(&folder, i, &node));
		folder.nodes.items[node].instructions += context->self_instructions;
	}
	for (uint32_t node = 0; node < folder.nodes.count && !out->error; node++) {
		if (folder.nodes.items[node].instructions)
			TD_TRY(write_line(&folder, node, out));
	}
	return NULL;
}
