#include "trace/compare/code.h"

#include "base/text.h"
#include "trace/index/arrays.h"
#include "trace/replay/own.h"
#include "trace/replay/places.h"
#include "trace/symbols/lines.h"

// 0 for a missing module.
static uint64_t build_key(const struct td_trace *trace, size_t module)
{
	const struct td_elf *elf = trace->source.code.modules.items[module].elf;
	if (!elf)
		return 0;
	return td_key_of(*elf->build_id ? elf->build_id : trace->bundle.modules.items[module].file);
}

static bool has_build(const struct td_trace *trace, uint64_t build)
{
	for (size_t i = 0; i < trace->bundle.modules.count; i++) {
		if (build_key(trace, i) == build)
			return true;
	}
	return false;
}

static bool has_lines(struct td_trace *trace, size_t module)
{
	TD_AUTO_ROW struct td_index_row row =
		td_index_prepare(&trace->db, "SELECT 1 FROM lines WHERE module = ?", module);
	return td_index_next(&row);
}

// A module's counterpart is its namesake or, if it was renamed, any that only `other` has.
static bool counterpart_has_lines(struct td_trace *trace, size_t module, struct td_trace *other)
{
	const char *name = td_base_name(trace->bundle.modules.items[module].system_path);
	bool any = false;
	for (size_t i = 0; i < other->bundle.modules.count; i++) {
		if (td_text_equal(name, td_base_name(other->bundle.modules.items[i].system_path)))
			return has_lines(other, i);
		any = any || (has_lines(other, i) && !has_build(trace, build_key(other, i)));
	}
	return any;
}

static enum td_diff_way choose_way(struct td_trace *trace, size_t module, struct td_trace *other)
{
	if (has_build(other, build_key(trace, module)))
		return TD_DIFF_BY_ADDRESS;
	return has_lines(trace, module) && counterpart_has_lines(trace, module, other) ?
		       TD_DIFF_BY_LINE :
		       TD_DIFF_BY_FUNCTION;
}

// Of the places at which an inlined function was called, from the innermost outwards.
static struct td_error *find_caller(struct td_diff_code *code, uint32_t module, uint32_t inlining,
				    struct td_diff_position *ret)
{
	uint64_t id = td_key_mix(module, inlining);
	uint32_t known = td_map_get(&code->caller_by_inlining, id);
	if (known != TD_NONE) {
		*ret = code->callers.items[known];
		return NULL;
	}
	struct td_diff_position caller = { 0 };
	bool is_compared = false; // the function of the level, by its call of the one before
	for (struct td_inlining level = { .parent = inlining }; level.parent;) {
		bool is_first = level.parent == inlining;
		TD_TRY(td_place_inlining(code->trace, level.parent, &level));
		uint64_t function = td_key_of(level.function);
		TD_TRY(td_map_put(&code->inlined, td_key_mix(inlining, function), 0));
		caller.outermost = is_first || is_compared ? function : caller.outermost;
		is_compared =
			level.call_file && td_diff_scope_has_frame(code->scope, code->trace, module,
								   level.call_file, NULL);
		if (is_compared && !caller.file) {
			caller.file = level.call_file;
			caller.line = level.call_line;
		}
	}
	*ret = caller;
	TD_TRY(td_vec_push(&code->callers, caller));
	return td_map_put(&code->caller_by_inlining, id, (uint32_t)code->callers.count - 1);
}

struct td_error *td_diff_code_position(struct td_diff_code *code, uint32_t module,
				       const struct td_place *place, struct td_diff_position *ret)
{
	*ret = (struct td_diff_position){ 0 };
	if (place->inlining)
		TD_TRY(find_caller(code, module, place->inlining, ret));
	if (place->file &&
	    td_diff_scope_has_frame(code->scope, code->trace, module, place->file, place->function))
		*ret = (struct td_diff_position){ place->file, place->line, true, ret->outermost };
	return NULL;
}

const struct td_diff_function *td_diff_code_function(const struct td_diff_code *code,
						     uint32_t module, uint64_t entry)
{
	uint32_t number = td_map_get(&code->function_by_place, td_key_mix(module, entry));
	return number == TD_NONE ? NULL : &code->functions.items[number];
}

// It is added if it is compared itself, or has a compared function inlined: `inlined` is its key.
static struct td_error *add_function(struct td_diff_code *code, uint32_t module, uint64_t entry,
				     uint64_t inlined)
{
	if (td_diff_code_function(code, module, entry))
		return NULL;
	const struct td_diff_module *owner = &code->modules.items[module];
	struct td_place place;
	TD_TRY(td_place_find(code->trace, module, entry, &place));
	if (!place.function && owner->way != TD_DIFF_BY_ADDRESS)
		return NULL;
	struct td_inlining level = { .call_file = place.file, .parent = place.inlining };
	while (level.parent)
		TD_TRY(td_place_inlining(code->trace, level.parent, &level));
	struct td_diff_function function = {
		.module = module,
		.entry = entry,
		.key = td_key_of(place.function) ?: td_key_mix(owner->build, entry),
		.is_compared = td_diff_scope_has_frame(code->scope, code->trace, module,
						       level.call_file, place.function),
		.has_lines = (place.file || inlined) && owner->way != TD_DIFF_BY_FUNCTION,
	};
	function.own_key = function.is_compared ? function.key : inlined;
	if (!function.own_key)
		return NULL;
	TD_TRY(td_vec_push(&code->functions, function));
	TD_TRY(td_map_put(&code->own_keys, function.own_key, 0));
	return td_map_put(&code->function_by_place, td_key_mix(module, entry),
			  (uint32_t)code->functions.count - 1);
}

// Whether a stub binds its symbol depends on earlier calls, so all of the PLT is left out.
static struct td_error *add_functions(struct td_diff_code *code)
{
	TD_AUTO_VEC TD_VEC(struct td_profile_row) rows = { 0 };
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	TD_TRY(td_trace_read_array(code->trace, "profile", &rows));
	td_vec_each (row, &rows) {
		uint64_t place = td_key_mix(row->module, row->entry);
		if (!code->modules.items[row->module].way || td_keys_have(&seen, place))
			continue;
		TD_TRY(td_map_put(&seen, place, 0));
		code->modules.items[row->module].ran = true;
		struct td_functions *functions;
		TD_TRY(td_codemap_functions(&code->trace->source.code, row->module, &functions));
		if (!td_functions_is_stub(functions,
					  td_functions_find(functions, row->entry).function))
			TD_TRY(add_function(code, row->module, row->entry, 0));
	}
	return NULL;
}

static struct td_error *add_line(struct td_diff_code *code, uint32_t module, uint64_t address,
				 const struct td_diff_position *position, struct td_map *seen)
{
	struct td_place place;
	TD_TRY(td_place_find(code->trace, module, address, &place));
	TD_TRY(add_function(code, module, place.entry,
			    position->outermost ?: td_key_of(place.function)));
	uint64_t identity = td_line_identity(td_key_of(position->file), position->line);
	if (td_keys_have(seen, identity))
		return NULL;
	TD_TRY(td_map_put(seen, identity, 0));
	bool is_own = td_is_own_line(code->trace, module, position->file);
	return td_vec_push(&code->lines,
			   (struct td_diff_line){ identity, place.module, place.function,
						  position->file, position->line, is_own });
}

// A TD_VEC, by start. They may overlap.
struct ran_ranges {
	struct td_address_range *items;
	size_t count, capacity;
};

// The index also has the lines of some code that did not run.
static struct td_error *add_lines(struct td_diff_code *code, uint32_t module, struct td_map *seen,
				  const struct ran_ranges *ran)
{
	struct td_trace *trace = code->trace;
	size_t next = 0;
	td_index_each (
		row, &trace->db,
		"SELECT start, size, file, line, inlining FROM lines WHERE module = ? ORDER BY start",
		module) {
		uint64_t start = td_index_address_key(td_index_u64(&row, 0));
		while (next < ran->count && ran->items[next].end <= start)
			next++;
		if (next == ran->count || ran->items[next].start >= start + td_index_u64(&row, 1))
			continue;
		struct td_place place = { .line = td_index_u32(&row, 3),
					  .inlining = td_index_u32(&row, 4) };
		struct td_diff_position position;
		TD_TRY(td_place_file(trace, td_index_u32(&row, 2), &place.file));
		TD_TRY(td_diff_code_position(code, module, &place, &position));
		if (position.file)
			TD_TRY(add_line(code, module, TD_MAX(start, ran->items[next].start),
					&position, seen));
	}
	return NULL;
}

static int compare_ranges(const void *a, const void *b)
{
	const struct td_address_range *x = a, *y = b;
	return TD_COMPARE(x->start, y->start);
}

static struct td_error *add_all_lines(struct td_diff_code *code)
{
	TD_AUTO_VEC TD_VEC(struct td_ran_block) blocks = { 0 };
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	TD_TRY(td_trace_read_array(code->trace, "blocks", &blocks));
	for (uint32_t i = 0; i < code->modules.count; i++) {
		enum td_diff_way way = code->modules.items[i].way;
		if (way != TD_DIFF_BY_ADDRESS && way != TD_DIFF_BY_LINE)
			continue;
		TD_AUTO_VEC struct ran_ranges ran = { 0 };
		td_vec_each (block, &blocks) {
			const struct td_region *region =
				&code->trace->source.code.regions.items[block->region];
			uint64_t start = block->address - region->bias;
			if (region->module == i)
				TD_TRY(td_vec_push(&ran, (struct td_address_range){
								 start, start + block->size }));
		}
		td_vec_sort(&ran, compare_ranges);
		TD_TRY(add_lines(code, i, &seen, &ran));
	}
	return NULL;
}

int td_diff_line_compare(const void *a, const void *b)
{
	const struct td_diff_line *x = a, *y = b;
	return strcmp(x->file, y->file) ?: TD_COMPARE(x->line, y->line);
}

struct td_error *td_diff_code_load(struct td_diff_code *code, struct td_trace *other)
{
	struct td_trace *trace = code->trace;
	TD_TRY(td_trace_threads(trace, &code->threads));
	TD_TRY(td_vec_resize(&code->modules, trace->bundle.modules.count));
	for (uint32_t i = 0; i < code->modules.count; i++) {
		struct td_diff_module *module = &code->modules.items[i];
		module->build = build_key(trace, i);
		if (module->build && td_diff_scope_has_module(code->scope, trace, i))
			module->way = choose_way(trace, i, other);
	}
	TD_TRY(add_functions(code));
	TD_TRY(add_all_lines(code));
	td_vec_sort(&code->lines, td_diff_line_compare);
	return NULL;
}

struct td_line_match td_diff_code_match(const struct td_diff_code *code, uint64_t identity)
{
	uint32_t number = td_map_get(&code->match_by_line, identity);
	return number == TD_NONE ? (struct td_line_match){ identity } : code->matches.items[number];
}

struct td_error *td_diff_code_key_lines(struct td_diff_code *code)
{
	td_vec_each (line, &code->lines) {
		line->key = td_diff_code_match(code, line->key).key;
		TD_TRY(td_map_put(&code->line_by_key, line->key, 0));
	}
	return NULL;
}

void td_diff_code_deinit(struct td_diff_code *code)
{
	td_vec_free(&code->threads);
	td_vec_free(&code->modules);
	td_vec_free(&code->functions);
	td_map_free(&code->function_by_place);
	td_map_free(&code->own_keys);
	td_vec_free(&code->lines);
	td_map_free(&code->line_by_key);
	td_vec_free(&code->matches);
	td_map_free(&code->match_by_line);
	td_map_free(&code->outline);
	td_vec_free(&code->callers);
	td_map_free(&code->caller_by_inlining);
	td_map_free(&code->inlined);
	td_vec_free(&code->compared_blocks);
	td_map_free(&code->compared_zones);
}
