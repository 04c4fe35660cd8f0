#include "trace/replay/places.h"

#include "base/text.h"

struct td_error *td_place_file(struct td_trace *trace, uint32_t id, const char **ret)
{
	uint32_t number = td_map_get(&trace->file_strings, id);
	if (number == TD_NONE && id) {
		td_index_each (row, &trace->db, "SELECT path FROM files WHERE id = ?", id) {
			TD_TRY(td_names_intern(&trace->strings, td_index_text(&row, 0) ?: "",
					       &number));
			TD_TRY(td_map_put(&trace->file_strings, id, number));
		}
	}
	*ret = number == TD_NONE ? NULL : trace->strings.list.items[number];
	return NULL;
}

static struct td_error *find_line(struct td_trace *trace, uint32_t module, uint64_t address,
				  struct td_place *place)
{
	TD_AUTO_ROW struct td_index_row row =
		td_index_prepare(&trace->db,
				 "SELECT start, size, file, line, inlining FROM lines"
				 " WHERE module = ? AND start <= ? ORDER BY start DESC",
				 module, td_index_address_key(address));
	if (!td_index_next(&row) ||
	    address - td_index_address_key(td_index_u64(&row, 0)) >= td_index_u64(&row, 1))
		return NULL;
	place->line = td_index_u32(&row, 3);
	place->inlining = td_index_u32(&row, 4);
	return td_place_file(trace, td_index_u32(&row, 2), &place->file);
}

struct td_error *td_place_find(struct td_trace *trace, uint32_t module, uint64_t address,
			       struct td_place *ret)
{
	struct td_functions *functions = NULL;
	TD_TRY(td_codemap_functions(&trace->source.code, module, &functions));
	uint32_t function = td_functions_find(functions, address).function;
	*ret = (struct td_place){
		.module = td_base_name(trace->bundle.modules.items[module].system_path),
		.function = td_functions_name(functions, function),
		.entry = td_functions_entry(functions, function),
	};
	return find_line(trace, module, address, ret);
}

struct td_error *td_place_inlining(struct td_trace *trace, uint32_t id, struct td_inlining *ret)
{
	*ret = (struct td_inlining){ 0 };
	td_index_each (row, &trace->db, "SELECT * FROM inlinings WHERE id = ? AND parent < id",
		       id) {
		ret->parent = td_index_u32(&row, 1);
		ret->call_line = td_index_u32(&row, 3);
		TD_TRY(td_place_file(trace, td_index_u32(&row, 2), &ret->call_file));
		const char *function = td_index_text(&row, 4);
		uint32_t number = 0;
		if (function) {
			TD_TRY(td_names_intern(&trace->strings, function, &number));
			ret->function = trace->strings.list.items[number];
		}
	}
	return NULL;
}
