#include "trace/compare/parts.h"

#include "base/text.h"
#include "trace/compare/shape.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"
#include "trace/symbols/disassembler.h"

// Code without symbols may be one vast function. Past this size, it has no shape.
#define MAX_SHAPE_BYTES (4 << 20)

// A block, and the contiguous part of its function that it lies in.
struct cutter {
	struct td_diff_parts *parts;
	const struct td_block *block;
	const struct td_region *region;
	const struct td_diff_function *function;
	struct td_functions *functions;
	uint64_t start;	 // of that part, as the file's own address
	uint64_t origin; // in `targets`
	uint64_t shape;
};

static struct td_error *find_shape(struct cutter *cutter)
{
	struct td_diff_parts *parts = cutter->parts;
	const struct td_region *region = cutter->region;
	const struct td_diff_module *module = &parts->code->modules.items[region->module];
	struct td_function_range range =
		td_functions_find(cutter->functions, cutter->block->address - region->bias);
	cutter->start = range.start;
	cutter->origin = td_key_mix(module->build, range.start);
	uint32_t known = td_map_get(&parts->shape_by_range, cutter->origin);
	if (known != TD_NONE) {
		cutter->shape = parts->shapes.items[known];
		return NULL;
	}
	uint64_t start = range.start + region->bias, size = range.end - range.start;
	cutter->shape = cutter->origin;
	if (start >= region->start && start < region->end &&
	    size <= TD_MIN(region->end - start, MAX_SHAPE_BYTES))
		TD_TRY(td_shape_read(
			(struct td_bytes){ region->bytes + (start - region->start), size },
			cutter->block->bits, cutter->origin, &parts->targets, &cutter->shape));
	if (module->way == TD_DIFF_BY_ADDRESS)
		cutter->shape = cutter->origin;
	cutter->shape = td_key_mix(cutter->shape, cutter->function->key);
	TD_TRY(td_vec_push(&parts->shapes, cutter->shape));
	return td_map_put(&parts->shape_by_range, cutter->origin,
			  (uint32_t)parts->shapes.count - 1);
}

// Go's compiler puts in branches that depend on the size of the stack and on the collector.
static struct td_error *leads_to_runtime(const struct cutter *cutter, uint64_t address, bool *ret)
{
	static const char *const prefixes[] = { "runtime.morestack", "runtime.gcWriteBarrier",
						"runtime.wbMove", "runtime.wbZero" };
	struct td_trace *trace = cutter->parts->code->trace;
	uint32_t number = TD_NO_BLOCK;
	if (address >= cutter->region->start && address < cutter->region->end)
		TD_TRY(td_blocks_get(&trace->source.blocks, cutter->block->region, address,
				     cutter->block->bits, &number));
	if (!number || td_trace_block(trace, number)->exit != TD_EXIT_CALL)
		return NULL;
	uint64_t callee = td_trace_block(trace, number)->target - cutter->region->bias;
	const char *name = td_functions_name(cutter->functions,
					     td_functions_find(cutter->functions, callee).function);
	for (size_t i = 0; name && i < TD_COUNT(prefixes); i++)
		*ret |= td_starts_with(name, prefixes[i]);
	return NULL;
}

static struct td_error *describe_exit(const struct cutter *cutter, struct td_diff_part *last)
{
	const struct td_block *block = cutter->block;
	bool is_runtime = false;
	if (block->exit == TD_EXIT_CONDITIONAL) {
		TD_TRY(leads_to_runtime(cutter, block->target, &is_runtime));
		TD_TRY(leads_to_runtime(cutter, td_block_end(block), &is_runtime));
	}
	last->is_choice = !is_runtime && (block->exit == TD_EXIT_CONDITIONAL ||
					  block->exit == TD_EXIT_INDIRECT_JUMP);
	last->is_call = td_exit_is_call(block->exit);
	return NULL;
}

// An instruction without a line stays with the one before.
static struct td_error *describe(const struct cutter *cutter, uint64_t address,
				 struct td_diff_part *part)
{
	struct td_diff_code *code = cutter->parts->code;
	part->is_own_choice = !cutter->function->has_lines;
	if (!cutter->function->has_lines)
		return NULL;
	struct td_place place;
	struct td_diff_position position;
	TD_TRY(td_place_find(code->trace, cutter->region->module, address, &place));
	TD_TRY(td_diff_code_position(code, cutter->region->module, &place, &position));
	if (!place.file)
		return NULL;
	struct td_line_match match = { 0 };
	if (position.file)
		match = td_diff_code_match(
			code, td_line_identity(td_key_of(position.file), position.line));
	part->line = match.key;
	part->is_edited = match.is_edited;
	part->inlining = place.inlining;
	part->is_own_choice = position.is_innermost;
	for (struct td_inlining level = { .parent = place.inlining };
	     level.parent && code->matches.count;) {
		TD_TRY(td_place_inlining(code->trace, level.parent, &level));
		uint64_t call = td_line_identity(td_key_of(level.call_file), level.call_line);
		part->is_edited |= td_diff_code_match(code, call).is_edited;
	}
	return NULL;
}

// Code is moved up over a branch, or across a call, so what stands before one proves nothing.
static void mark_firm(struct td_diff_part *first, struct td_diff_part *last, uint8_t basic_start)
{
	for (struct td_diff_part *part = first; part <= last; part++)
		part->is_firm &= part == last || part->end <= basic_start ||
				 !(last->is_choice || last->is_call);
}

static struct td_error *cut(const struct cutter *cutter)
{
	struct td_diff_parts *parts = cutter->parts;
	const struct td_block *block = cutter->block;
	uint64_t address = block->address - cutter->region->bias;
	size_t first = parts->list.count;
	uint8_t basic_start = 0; // the last instruction that a branch leads to
	struct td_diff_part part = { .function = cutter->function->key };
	for (uint8_t i = 0; i < block->count; address += block->lengths[i++]) {
		TD_TRY(describe(cutter, address, &part));
		part.site = td_diff_site(cutter->shape, address - cutter->start);
		part.end = (uint8_t)(i + 1);
		if (td_keys_have(&parts->targets, cutter->origin + address - cutter->start))
			basic_start = i;
		struct td_instruction_kind kind = { 0 };
		const uint8_t *bytes = cutter->region->bytes +
				       (address + cutter->region->bias - cutter->region->start);
		part.is_firm =
			td_instruction_classify((struct td_bytes){ bytes, block->lengths[i] },
						block->bits, &kind) &&
			!kind.is_filler;
		part.condition = kind.condition;
		const struct td_diff_part *last = i ? td_vec_last(&parts->list) : NULL;
		if (last && i != basic_start && last->line == part.line &&
		    last->inlining == part.inlining) {
			part.is_firm |= last->is_firm;
			parts->list.count--;
		}
		TD_TRY(td_vec_push(&parts->list, part));
	}
	struct td_diff_part *last = td_vec_last(&parts->list);
	TD_TRY(describe_exit(cutter, last));
	mark_firm(&parts->list.items[first], last, basic_start);
	bool has_line = false;
	for (struct td_diff_part *each = &parts->list.items[first]; each <= last; each++) {
		each->is_own_choice &= each->is_choice;
		has_line |= each->line != 0;
	}
	if (!has_line && !cutter->function->is_compared)
		parts->list.count = first;
	return NULL;
}

struct td_error *td_diff_parts_learn(struct td_diff_parts *parts, uint32_t number)
{
	if (number >= parts->blocks.count)
		TD_TRY(td_vec_resize(&parts->blocks, number + 1));
	struct td_trace *trace = parts->code->trace;
	struct cutter cutter = { parts, td_trace_block(trace, number) };
	cutter.region = td_trace_region(trace, cutter.block);
	const struct td_function *function =
		&trace->source.blocks.functions[cutter.block->function];
	cutter.function = td_diff_code_function(parts->code, function->module, function->entry);
	struct td_diff_block parted = { cutter.function, .is_known = true };
	if (cutter.function) {
		TD_TRY(td_codemap_functions(&trace->source.code, function->module,
					    &cutter.functions));
		TD_TRY(find_shape(&cutter));
		parted.shape = cutter.shape;
		parted.offset = cutter.block->address - cutter.region->bias - cutter.start;
		parted.first_part = (uint32_t)parts->list.count;
		TD_TRY(cut(&cutter));
		parted.part_count = (uint8_t)(parts->list.count - parted.first_part);
	}
	parts->blocks.items[number] = parted;
	return NULL;
}

void td_diff_parts_deinit(struct td_diff_parts *parts)
{
	td_vec_free(&parts->blocks);
	td_vec_free(&parts->list);
	td_vec_free(&parts->shapes);
	td_map_free(&parts->shape_by_range);
	td_map_free(&parts->targets);
}
