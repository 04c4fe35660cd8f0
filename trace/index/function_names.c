#include "trace/index/function_names.h"

// Each costs the catalog's one writer a look-up.
#define MAX_FUNCTIONS 250000

static struct td_error *add_compiled(struct td_source *source, const struct td_block_counts *counts,
				     struct td_names *names)
{
	const char *previous = NULL;
	td_vec_each (block, &counts->ran) {
		const struct td_region *region = &source->code.regions.items[block->region];
		struct td_functions *functions = NULL;
		TD_TRY(td_codemap_functions(&source->code, region->module, &functions));
		uint32_t function =
			td_functions_find(functions, block->address - region->bias).function;
		const char *name = td_functions_name(functions, function);
		if (name && name != previous)
			TD_TRY(td_names_intern(names, name, &(uint32_t){ 0 }));
		previous = name;
	}
	return NULL;
}

struct td_error *td_function_names_fill(struct td_source *source,
					const struct td_block_counts *counts,
					const struct td_names *inlined,
					struct td_index_summary *summary)
{
	TD_CLEANUP(td_names_deinit) struct td_names names = { 0 };
	TD_TRY(add_compiled(source, counts, &names));
	td_vec_each (name, &inlined->list)
		TD_TRY(td_names_intern(&names, *name, &(uint32_t){ 0 }));
	return td_function_names_keep(&names, summary);
}

struct td_error *td_function_names_keep(const struct td_names *names,
					struct td_index_summary *summary)
{
	size_t count = TD_MIN(names->list.count, MAX_FUNCTIONS);
	TD_TRY(td_vec_resize(&summary->functions, count));
	for (size_t i = 0; i < count; i++)
		TD_TRY_ALLOC(summary->functions.items[i], strdup(names->list.items[i]));
	if (names->list.count <= MAX_FUNCTIONS)
		return NULL;
	return td_warn(&summary->warnings, "too-many-functions",
		       "%zu functions ran; a list of traces by function knows only the first %d",
		       names->list.count, MAX_FUNCTIONS);
}
