#include "trace/compare/code.h"

#include "base/text.h"
#include "trace/index/arrays.h"
#include "trace/replay/cursor.h"
#include "trace/replay/own.h"

static uint64_t mix(uint64_t key, uint64_t more)
{
	return td_map_hash((const uint64_t[]){ key, more }, 2 * sizeof(uint64_t));
}

static uint64_t text_key(const char *text)
{
	return text ? td_map_hash(text, strlen(text)) : 0;
}

// 0 for a missing module.
static uint64_t build_key(const struct td_trace *trace, size_t module)
{
	const struct td_elf *elf = trace->source.code.modules.items[module].elf;
	if (!elf)
		return 0;
	return text_key(*elf->build_id ? elf->build_id : trace->bundle.modules.items[module].file);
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

static bool is_wanted(const struct td_trace *trace, uint32_t module,
		      const struct td_diff_scope *scope)
{
	const char *path = trace->bundle.modules.items[module].system_path;
	td_vec_each (name, &scope->modules) {
		if (td_text_equal(td_base_name(path), *name))
			return true;
	}
	return !scope->modules.count && td_is_own_module(trace, module);
}

void td_diff_line_name(struct td_diff_line *line, const char *function)
{
	line->key = text_key(function);
	line->origin = mix(line->key, text_key(line->file));
}

static struct td_error *find_line(struct td_diff_code *code, uint32_t module, uint64_t address,
				  struct td_diff_line *ret)
{
	struct td_place place;
	TD_TRY(td_place_find(code->trace, module, address, &place));
	struct td_inlining source = { place.function };
	if (place.inlining)
		TD_TRY(td_place_inlining(code->trace, place.inlining, &source));
	*ret = (struct td_diff_line){ .module = place.module,
				      .function = place.function,
				      .file = place.file,
				      .line = place.line,
				      .is_own = td_is_own_line(code->trace, module, place.file) };
	td_diff_line_name(ret, source.function);
	if (code->modules.items[module].way == TD_DIFF_BY_ADDRESS)
		ret->key = ret->origin;
	return NULL;
}

uint64_t td_diff_line_key(const struct td_diff_code *code, const struct td_diff_line *line)
{
	uint32_t first = td_map_get(&code->first_line_by_origin, line->origin);
	return mix(line->key, first == TD_NONE ? line->line : line->line - first);
}

uint64_t td_diff_line_identity(const struct td_diff_line *line)
{
	return mix(line->origin, line->line);
}

static uint64_t matched_key(const struct td_diff_code *code, const struct td_diff_line *line)
{
	uint64_t key = td_diff_line_key(code, line);
	uint32_t match = td_map_get(&code->new_key_by_old, key);
	return match == TD_NONE ? key : code->new_keys.items[match];
}

static struct td_error *add_line(struct td_diff_code *code, struct td_map *seen, uint32_t module,
				 uint64_t address)
{
	struct td_diff_line line;
	TD_TRY(find_line(code, module, address, &line));
	uint64_t identity = td_diff_line_identity(&line);
	if (!line.line || td_map_get(seen, identity) != TD_NONE)
		return NULL;
	if (code->modules.items[module].way == TD_DIFF_BY_LINE &&
	    line.line < td_map_get(&code->first_line_by_origin, line.origin))
		TD_TRY(td_map_put(&code->first_line_by_origin, line.origin, line.line));
	TD_TRY(td_map_put(seen, identity, 0));
	return td_vec_push(&code->lines, line);
}

static struct td_error *add_lines(struct td_diff_code *code, struct td_map *seen,
				  const struct td_ran_block *block)
{
	const struct td_region *region = &code->trace->source.code.regions.items[block->region];
	struct td_diff_module *module = &code->modules.items[region->module];
	module->ran = true;
	if (!module->way || module->way == TD_DIFF_BY_FUNCTION)
		return NULL;
	uint64_t start = block->address - region->bias;
	TD_TRY(add_line(code, seen, region->module, start));
	td_index_each (row, &code->trace->db,
		       "SELECT start FROM lines WHERE module = ? AND start > ? AND start < ?",
		       region->module, td_index_address_key(start),
		       td_index_address_key(start + block->size))
		TD_TRY(add_line(code, seen, region->module,
				td_index_address_key(td_index_u64(&row, 0))));
	return NULL;
}

int td_diff_line_compare(const void *a, const void *b)
{
	const struct td_diff_line *x = a, *y = b;
	return strcmp(x->file ?: "", y->file ?: "") ?:
		       TD_COMPARE(x->line, y->line) ?:
						      TD_COMPARE(x->origin, y->origin);
}

struct td_error *td_diff_code_load(struct td_diff_code *code, struct td_trace *other,
				   const struct td_diff_scope *scope)
{
	struct td_trace *trace = code->trace;
	TD_TRY(td_vec_resize(&code->modules, trace->bundle.modules.count));
	for (size_t i = 0; i < code->modules.count; i++) {
		struct td_diff_module *module = &code->modules.items[i];
		module->build = build_key(trace, i);
		if (is_wanted(trace, (uint32_t)i, scope))
			module->way = choose_way(trace, i, other);
	}
	TD_AUTO_VEC TD_VEC(struct td_ran_block) ran = { 0 };
	TD_CLEANUP(td_map_free) struct td_map seen = { 0 };
	TD_TRY(td_trace_read_array(trace, "blocks", &ran));
	td_vec_each (block, &ran)
		TD_TRY(add_lines(code, &seen, block));
	td_vec_sort(&code->lines, td_diff_line_compare);
	return NULL;
}

struct td_error *td_diff_code_key_lines(struct td_diff_code *code)
{
	td_vec_each (line, &code->lines) {
		line->key = matched_key(code, line);
		TD_TRY(td_map_put(&code->line_by_key, line->key, 0));
	}
	return NULL;
}

void td_diff_code_deinit(struct td_diff_code *code)
{
	td_vec_free(&code->modules);
	td_vec_free(&code->lines);
	td_vec_free(&code->blocks);
	td_vec_free(&code->parts);
	td_vec_free(&code->new_keys);
	td_map_free(&code->new_key_by_old);
	td_map_free(&code->line_by_key);
	td_map_free(&code->first_line_by_origin);
}

// An instruction without a line stays with the one before.
static struct td_error *split_by_line(struct td_diff_code *code, const struct td_block *block)
{
	const struct td_region *region = td_trace_region(code->trace, block);
	uint64_t address = block->address - region->bias;
	for (uint32_t i = 0; i < block->count; address += block->lengths[i++]) {
		struct td_diff_line line;
		TD_TRY(find_line(code, region->module, address, &line));
		uint64_t key = line.line ? matched_key(code, &line) : 0;
		if (!i || (key && key != td_vec_last(&code->parts)->key))
			TD_TRY(td_vec_push(&code->parts, (struct td_diff_part){ key }));
		td_vec_last(&code->parts)->end = i + 1;
	}
	return NULL;
}

// Whether a stub binds its symbol depends on earlier calls, so all of the PLT is left out.
static bool is_stub(const struct td_source *source, const struct td_block *block)
{
	const struct td_function *function = &source->blocks.functions[block->function];
	return td_functions_is_stub(source->code.modules.items[function->module].functions,
				    function->number);
}

struct td_error *td_diff_code_learn(struct td_diff_code *code, uint32_t number)
{
	if (number >= code->blocks.count)
		TD_TRY(td_vec_resize(&code->blocks, number + 1));
	struct td_diff_block *known = &code->blocks.items[number];
	const struct td_block *block = td_trace_block(code->trace, number);
	const struct td_region *region = td_trace_region(code->trace, block);
	const struct td_diff_module *module = &code->modules.items[region->module];
	known->is_known = true;
	if (!module->way)
		return NULL;
	struct td_place place;
	uint64_t address = block->address - region->bias;
	TD_TRY(td_place_find(code->trace, region->module, address, &place));
	known->is_by_address = module->way == TD_DIFF_BY_ADDRESS;
	if (is_stub(&code->trace->source, block) || (!place.function && !known->is_by_address))
		return NULL;
	known->first_part = (uint32_t)code->parts.count;
	if (known->is_by_address) {
		known->function_key = mix(module->build, place.entry);
		TD_TRY(td_vec_push(&code->parts, (struct td_diff_part){ mix(module->build, address),
									block->count }));
	} else {
		known->function_key = text_key(place.function);
		TD_TRY(module->way == TD_DIFF_BY_LINE ?
			       split_by_line(code, block) :
			       td_vec_push(&code->parts, (struct td_diff_part){ 0, block->count }));
	}
	known->part_count = (uint8_t)(code->parts.count - known->first_part);
	return NULL;
}
