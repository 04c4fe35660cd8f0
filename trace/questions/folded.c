#include "trace/questions/folded.h"

#include "trace/replay/profile/call_paths.h"

static struct td_error *write_name(const struct td_place *place, uint64_t entry,
				   struct td_writer *out)
{
	td_write_printable(out, place->function ?: place->module);
	if (!place->function) {
		td_write_char(out, '+');
		td_write_hex(out, entry);
	}
	TD_TRY(td_writer_finish(out));
	for (char *separator = out->data; (separator = strchr(separator, ';'));)
		*separator = ':';
	return NULL;
}

struct td_error *td_folded_write(const struct td_profile_filter *filter, struct td_writer *out)
{
	TD_CLEANUP(td_call_paths_deinit) struct td_call_paths paths = { 0 };
	TD_TRY(td_call_paths_read(filter, write_name, &paths));
	const struct td_call_path *nodes = paths.nodes.items;
	TD_AUTO_VEC TD_VEC(uint32_t) names = { 0 }; // innermost first
	for (uint32_t node = 0; node < paths.nodes.count && !out->error; node++) {
		if (!nodes[node].instructions)
			continue;
		names.count = 0;
		for (uint32_t at = node; at != TD_NONE; at = nodes[at].parent)
			TD_TRY(td_vec_push(&names, nodes[at].name));
		for (size_t i = names.count; i--;) {
			td_write_text(out, paths.names.list.items[names.items[i]]);
			td_write_char(out, i ? ';' : ' ');
		}
		td_write_decimal(out, nodes[node].instructions);
		td_write_char(out, '\n');
	}
	return NULL;
}
