#include "trace/symbols/functions.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "trace/symbols/demangle.h"
#include "trace/symbols/hints.h"

struct function {
	uint64_t entry;
	const char *symbol; // or NULL
	char *name;	    // made on demand
	bool is_stub, is_gap;
};

struct td_functions {
	TD_VEC(struct function) all;
	struct td_intervals ranges; // flat, and without gaps
};

// What the hints at one address say together.
struct start {
	const struct td_hint *best;
	size_t mark_count;
	uint64_t size; // 0 if unknown
};

static struct start read_start(const struct td_hints *hints, size_t first)
{
	struct start start = { &hints->items[first] };
	for (size_t i = first; i < hints->count && hints->items[i].start == start.best->start;
	     i++) {
		// One FDE may cover several functions, and symbols in a PLT are mostly wrong.
		bool yields =
			hints->items[i].kind == TD_HINT_FDE || start.best->kind == TD_HINT_STUB;
		if (!start.size || !yields)
			start.size = TD_MAX(start.size, hints->items[i].size);
		start.mark_count++;
	}
	return start;
}

static struct td_error *add_function(struct td_functions *functions, struct function function,
				     uint64_t end)
{
	TD_TRY(td_vec_push(
		&functions->ranges,
		(struct td_interval){ function.entry, end, (uint32_t)functions->all.count }));
	return td_vec_push(&functions->all, function);
}

// Gives each function one range, with the function's own number as its index.
static struct td_error *add_marked(struct td_functions *functions, const struct td_hints *hints,
				   const struct td_intervals *code)
{
	uint64_t named_end = 0, sized_end = 0; // how far the functions before reach
	for (size_t i = 0; i < hints->count;) {
		struct start start = read_start(hints, i);
		const struct td_hint *best = start.best;
		i += start.mark_count;
		bool is_stub = best->kind == TD_HINT_STUB;
		bool is_jump_target = best->kind == TD_HINT_LABEL && !best->size;
		if (best->start < named_end && !is_stub && (is_jump_target || !best->symbol))
			continue;

		uint64_t end = best->start + start.size;
		if (start.size) {
			sized_end = TD_MAX(sized_end, end);
			if (best->symbol || is_stub)
				named_end = TD_MAX(named_end, end);
		} else {
			end = best->start < sized_end ? sized_end :
							td_intervals_find(code, best->start)->end;
			if (i < hints->count)
				end = TD_MIN(end, hints->items[i].start);
		}
		TD_TRY(add_function(
			functions,
			(struct function){ best->start, best->symbol, .is_stub = is_stub }, end));
	}
	return NULL;
}

static uint64_t symbol_key(const char *symbol, size_t length, uint32_t source_file)
{
	return td_map_hash(symbol, length) + source_file;
}

static struct td_error *index_symbols(const struct td_hints *hints, struct td_map *index)
{
	for (uint32_t i = 0; i < hints->count; i++) {
		const struct td_hint *hint = &hints->items[i];
		if (hint->kind != TD_HINT_FUNCTION)
			continue;
		// Linkers make hidden symbols local, and move them away from their source file.
		uint64_t anywhere = symbol_key(hint->symbol, strlen(hint->symbol), 0);
		if (td_map_get(index, anywhere) == TD_NONE)
			TD_TRY(td_map_put(index, anywhere, i));
		TD_TRY(td_map_put(index, anywhere + hint->source_file, i));
	}
	return NULL;
}

static int compare_entry(const void *address, const void *function)
{
	return TD_COMPARE(*(const uint64_t *)address, ((const struct function *)function)->entry);
}

// TD_NONE if no function starts there.
static uint32_t function_at(const struct td_functions *functions, uint64_t entry)
{
	const struct function *found = bsearch(&entry, functions->all.items, functions->all.count,
					       sizeof(*found), compare_entry);
	return found ? (uint32_t)(found - functions->all.items) : TD_NONE;
}

// Gives the range of each `foo.cold` to `foo`.
static struct td_error *join_cold_parts(struct td_functions *functions,
					const struct td_hints *hints)
{
	TD_CLEANUP(td_map_free) struct td_map index = { 0 };
	td_vec_each (hint, hints) {
		size_t length = hint->kind == TD_HINT_FUNCTION ?
					td_symbol_cold_parent_length(hint->symbol) :
					0;
		if (!length)
			continue;
		if (!index.count)
			TD_TRY(index_symbols(hints, &index));
		uint32_t found =
			td_map_get(&index, symbol_key(hint->symbol, length, hint->source_file));
		if (found == TD_NONE)
			found = td_map_get(&index, symbol_key(hint->symbol, length, 0));
		if (found == TD_NONE ||
		    strncmp(hints->items[found].symbol, hint->symbol, length) != 0)
			continue;
		uint32_t part = function_at(functions, hint->start);
		uint32_t parent = function_at(functions, hints->items[found].start);
		if (part != TD_NONE && parent != TD_NONE)
			functions->ranges.items[part].value = parent;
	}
	return NULL;
}

static struct td_error *fill_gaps(struct td_functions *functions)
{
	TD_AUTO_VEC struct td_intervals known = functions->ranges;
	functions->ranges = (struct td_intervals){ 0 };
	uint64_t at = 0;
	td_vec_each (range, &known) {
		if (at < range->start)
			TD_TRY(add_function(functions, (struct function){ at, .is_gap = true },
					    range->start));
		TD_TRY(td_vec_push(&functions->ranges, *range));
		at = range->end;
	}
	return at < UINT64_MAX ? add_function(functions, (struct function){ at, .is_gap = true },
					      UINT64_MAX) :
				 NULL;
}

struct td_error *td_functions_load(struct td_elf *elf, struct td_elf *debug,
				   struct td_functions **ret)
{
	TD_AUTO_VEC struct td_intervals code = { 0 };
	TD_AUTO_VEC struct td_hints hints = { 0 };
	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	TD_TRY_ALLOC(functions, calloc(1, sizeof(*functions)));
	TD_TRY(td_elf_list_code(elf, &code));
	TD_TRY(td_hints_collect(elf, debug, &code, &hints));
	TD_TRY(add_marked(functions, &hints, &code));
	TD_TRY(join_cold_parts(functions, &hints));
	TD_TRY(td_intervals_flatten(&functions->ranges));
	TD_TRY(fill_gaps(functions));
	*ret = TD_TAKE(functions);
	return NULL;
}

struct td_error *td_functions_assemble(const struct td_function_start *starts, size_t count,
				       const struct td_interval *ranges, size_t range_count,
				       struct td_functions **ret)
{
	TD_CLEANUP(td_functions_freep) struct td_functions *functions = NULL;
	TD_TRY_ALLOC(functions, calloc(1, sizeof(*functions)));
	TD_TRY(td_vec_resize(&functions->all, count));
	TD_TRY(td_vec_resize(&functions->ranges, range_count));
	for (size_t i = 0; i < count; i++)
		functions->all.items[i] = (struct function){ starts[i].entry, starts[i].symbol,
							     .is_stub = starts[i].is_stub,
							     .is_gap = starts[i].is_gap };
	memcpy(functions->ranges.items, ranges, range_count * sizeof(*ranges));
	*ret = TD_TAKE(functions);
	return NULL;
}

void td_functions_free(struct td_functions *functions)
{
	if (!functions)
		return;
	td_vec_each (function, &functions->all)
		free(function->name);
	td_vec_free(&functions->all);
	td_vec_free(&functions->ranges);
	free(functions);
}

uint32_t td_functions_count(const struct td_functions *functions)
{
	return (uint32_t)functions->all.count;
}

struct td_function_range td_functions_find(const struct td_functions *functions, uint64_t address)
{
	// No half-open range can hold the very last address.
	const struct td_interval *range =
		td_intervals_find(&functions->ranges, TD_MIN(address, UINT64_MAX - 1));
	return (struct td_function_range){ range->start, range->end, range->value };
}

uint64_t td_functions_entry(const struct td_functions *functions, uint32_t function)
{
	return functions->all.items[function].entry;
}

struct td_function_start td_functions_start(const struct td_functions *functions, uint32_t function)
{
	const struct function *found = &functions->all.items[function];
	return (struct td_function_start){ found->entry, found->symbol, found->is_stub,
					   found->is_gap };
}

bool td_functions_may_begin_at(const struct td_functions *functions, uint64_t address)
{
	const struct function *function =
		&functions->all.items[td_functions_find(functions, address).function];
	return function->is_gap || function->entry == address;
}

bool td_functions_is_stub(const struct td_functions *functions, uint32_t function)
{
	return functions->all.items[function].is_stub;
}

const char *td_functions_name(struct td_functions *functions, uint32_t function)
{
	struct function *found = &functions->all.items[function];
	if (found->symbol && !found->name) {
		TD_AUTO_FREE char *name = td_symbol_demangle(found->symbol);
		found->name = name && found->is_stub ? td_format("%s@plt", name) : TD_TAKE(name);
	}
	return found->name ? found->name : found->symbol;
}
