#include "trace/replay/search/target.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/search.h"
#include "base/suggest.h"
#include "base/text.h"
#include "trace/replay/own.h"
#include "trace/replay/places.h"

struct resolver {
	struct td_target *target;
	struct td_trace *trace;
	const char *module; // or NULL for all
	TD_VEC(struct td_ran_block) ran;
	struct td_suggestion suggestion;
	uint64_t calls; // of the functions that were found, in all threads
	// Whether the thread `ongoing_in` ran one of those, and entered one.
	bool was_run, was_entered;
};

static void resolver_deinit(struct resolver *resolver)
{
	td_vec_free(&resolver->ran);
}

void td_target_deinit(struct td_target *target)
{
	td_vec_free(&target->ranges);
	td_vec_free(&target->wanted);
	free(target->hint);
}

uint32_t td_target_find(const struct td_target *target, uint32_t module, uint64_t address,
			uint64_t size)
{
	size_t low = 0, high = target->ranges.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct td_target_range *range = &target->ranges.items[middle];
		if (range->module != module ? range->module < module : range->end <= address)
			low = middle + 1;
		else if (range->module != module || range->start >= address + size)
			high = middle;
		else
			return range->copy;
	}
	return 0;
}

static const char *module_name(const struct resolver *resolver, uint32_t module)
{
	return td_base_name(resolver->trace->bundle.modules.items[module].system_path);
}

static bool wants_module(const struct resolver *resolver, uint32_t module)
{
	return !resolver->module || strcmp(resolver->module, module_name(resolver, module)) == 0;
}

// Explains that nothing was found. Takes `reason`.
static struct td_error *give_hint(struct resolver *resolver, char *reason)
{
	TD_AUTO_FREE char *owned = reason;
	const char *best = resolver->suggestion.best;
	if (!owned)
		return td_error_no_memory();
	TD_TRY_ALLOC(resolver->target->hint,
		     best ? td_format("%s; did you mean \"%s\"?", owned, best) : TD_TAKE(owned));
	return NULL;
}

// Only a trace that holds its whole run can tell that something did not run.
static bool is_whole(const struct resolver *resolver)
{
	return !resolver->trace->omissions;
}

// Whether it is the function that was asked for. If not, it may be what was meant.
static bool is_named(struct resolver *resolver, const char *function)
{
	struct td_suggestion *suggestion = &resolver->suggestion;
	if (!function || strcmp(function, suggestion->typed) == 0)
		return function != NULL;
	if (td_ends_with_part(function, suggestion->typed, ':'))
		*suggestion = (struct td_suggestion){ suggestion->typed, function };
	else if (!resolver->target->ranges.count)
		td_suggestion_consider(suggestion, function);
	return false;
}

// Whether `text` is "MODULE+0xENTRY" for this function.
static bool is_located(const struct resolver *resolver, const char *text,
		       const struct td_profile_row *row)
{
	const char *module = module_name(resolver, row->module);
	uint64_t entry = 0;
	if (!td_starts_with(text, module))
		return false;
	text += strlen(module);
	return td_starts_with(text, "+0x") && td_parse_u64(text + strlen("+0x"), 16, &entry) &&
	       entry == row->entry;
}

static struct td_error *find_functions(struct resolver *resolver, const struct td_target_name *name)
{
	TD_AUTO_VEC TD_VEC(struct td_profile_row) rows = { 0 };
	TD_TRY(td_trace_read_array(resolver->trace, "profile", &rows));
	td_vec_each (row, &rows) {
		if (!wants_module(resolver, row->module))
			continue;
		struct td_functions *functions = NULL;
		TD_TRY(td_codemap_functions(&resolver->trace->source.code, row->module,
					    &functions));
		uint32_t number = td_functions_find(functions, row->entry).function;
		if (!is_located(resolver, name->function, row) &&
		    !is_named(resolver, td_functions_name(functions, number)))
			continue;
		if (name->ongoing_in && name->ongoing_in->id == row->thread) {
			resolver->was_run = true;
			resolver->was_entered |= row->calls > 0;
		}
		resolver->calls += row->calls;
		TD_TRY(td_vec_push(&resolver->target->ranges,
				   (struct td_target_range){ .start = row->entry,
							     .end = row->entry + 1,
							     .module = row->module,
							     .copy = 1 }));
	}
	return NULL;
}

// The row begins with the `module`, `start` and `size` of one of `lines`.
static struct td_error *add_range(struct resolver *resolver, const struct td_index_row *row,
				  uint32_t copy)
{
	uint64_t start = td_index_address_key(td_index_u64(row, 1));
	struct td_target_range range = { .start = start,
					 .end = start + td_index_u64(row, 2),
					 .module = td_index_u32(row, 0),
					 .copy = copy };
	return wants_module(resolver, range.module) ?
		       td_vec_push(&resolver->target->ranges, range) :
		       NULL;
}

struct source_line {
	const char *tail; // of the path
	uint64_t number;
	uint64_t nearest; // another line of the file that ran, or 0
};

static bool is_file(const struct source_line *line, const char *path)
{
	return path && td_ends_with_part(path, line->tail, '/');
}

// Adds the inlined code that `line` calls or, if that is NULL, the copies of the function that was
// asked for; each with what was inlined into it.
static struct td_error *add_inlined(struct resolver *resolver, const struct source_line *line)
{
	struct td_index_db *db = &resolver->trace->db;
	TD_CLEANUP(td_map_free) struct td_map copies = { 0 };
	td_index_each (row, db, "SELECT id FROM inlinings ORDER BY id") {
		uint32_t id = td_index_u32(&row, 0);
		struct td_inlining level;
		TD_TRY(td_place_inlining(resolver->trace, id, &level));
		uint32_t copy = td_map_get(&copies, level.parent);
		if (line && level.call_line == line->number && is_file(line, level.call_file))
			copy = 1;
		else if (!line && is_named(resolver, level.function))
			copy = id;
		if (copy != TD_NONE)
			TD_TRY(td_map_put(&copies, id, copy));
	}
	if (!copies.count)
		return NULL;
	td_index_each (row, db, "SELECT module, start, size, inlining FROM lines WHERE inlining") {
		uint32_t copy = td_map_get(&copies, td_index_u32(&row, 3));
		if (copy != TD_NONE)
			TD_TRY(add_range(resolver, &row, copy));
	}
	return NULL;
}

static struct td_error *resolve_function(struct resolver *resolver,
					 const struct td_target_name *name)
{
	struct td_target *target = resolver->target;
	resolver->suggestion.typed = name->function;
	TD_TRY(find_functions(resolver, name));
	if (resolver->was_run && !resolver->was_entered)
		target->kind = TD_TARGET_ONGOING;
	if (target->ranges.count)
		return NULL;
	target->kind = TD_TARGET_INLINED;
	TD_TRY(add_inlined(resolver, NULL));
	if (target->ranges.count)
		return NULL;
	return give_hint(resolver,
			 td_format(is_whole(resolver) ?
					   "no function \"%.200s\" ran in %s" :
					   "function \"%.200s\" is not in what was kept of %s",
				   name->function, resolver->module ?: "this trace"));
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return TD_MAX(a, b) - TD_MIN(a, b);
}

static struct td_error *find_lines(struct resolver *resolver, struct source_line *line)
{
	struct td_index_db *db = &resolver->trace->db;
	TD_CLEANUP(td_map_free) struct td_map files = { 0 };
	td_index_each (row, db, "SELECT id FROM files") {
		const char *path = NULL;
		TD_TRY(td_place_file(resolver->trace, td_index_u32(&row, 0), &path));
		if (is_file(line, path))
			TD_TRY(td_map_put(&files, td_index_u32(&row, 0), 1));
		else if (path)
			td_suggestion_consider(&resolver->suggestion, td_base_name(path));
	}
	if (!files.count)
		return NULL;
	td_index_each (row, db, "SELECT module, start, size, file, line FROM lines") {
		if (td_map_get(&files, td_index_u32(&row, 3)) == TD_NONE ||
		    !wants_module(resolver, td_index_u32(&row, 0)))
			continue;
		uint64_t number = td_index_u64(&row, 4);
		if (number == line->number)
			TD_TRY(add_range(resolver, &row, 1));
		else if (!line->nearest ||
			 distance(number, line->number) < distance(line->nearest, line->number))
			line->nearest = number;
	}
	return NULL;
}

static struct td_error *resolve_line(struct resolver *resolver, const char *path, uint64_t number)
{
	struct source_line line = { .number = number };
	line.tail = td_starts_with(path, "./") ? path + 2 : path;
	resolver->suggestion.typed = td_base_name(path);
	resolver->target->kind = TD_TARGET_LINE;
	TD_TRY(find_lines(resolver, &line));
	// A line that only calls an inlined function has no code of its own.
	if (!resolver->target->ranges.count)
		TD_TRY(add_inlined(resolver, &line));
	if (resolver->target->ranges.count)
		return NULL;
	if (!line.nearest)
		return give_hint(
			resolver,
			td_format(
				is_whole(resolver) ?
					"no code with debug information from \"%.200s\" ran in %s" :
					"code with debug information from \"%.200s\" is not in what was kept of %s",
				path, resolver->module ?: "this trace"));
	resolver->suggestion.best = NULL;
	return give_hint(
		resolver,
		td_format("%s %.200s:%" PRIu64,
			  is_whole(resolver) ?
				  "no code of that line ran; the nearest that did is" :
				  "that line is not in what was kept; the nearest there is",
			  path, line.nearest));
}

static const struct td_region *region_of(const struct resolver *resolver,
					 const struct td_ran_block *block)
{
	return &resolver->trace->source.code.regions.items[block->region];
}

// The block's instructions are known only once it is decoded.
static struct td_error *add_instruction(struct resolver *resolver, const struct td_ran_block *ran,
					uint64_t offset)
{
	struct td_blocks *blocks = &resolver->trace->source.blocks;
	uint32_t number = TD_NO_BLOCK;
	TD_TRY(td_blocks_get(blocks, ran->region, ran->address, ran->bits, &number));
	const struct td_block *block = &blocks->items[number];
	uint64_t reached = 0;
	for (unsigned i = 0; i < block->count && reached < offset; i++)
		reached += block->lengths[i];
	if (reached != offset)
		return NULL;
	const struct td_region *region = region_of(resolver, ran);
	uint64_t own = ran->address + offset - region->bias;
	return td_vec_push(
		&resolver->target->ranges,
		(struct td_target_range){
			.start = own, .end = own + 1, .module = region->module, .copy = 1 });
}

static struct td_error *resolve_address(struct resolver *resolver, uint64_t address)
{
	resolver->target->kind = TD_TARGET_ADDRESS;
	td_vec_each (ran, &resolver->ran) {
		const struct td_region *region = region_of(resolver, ran);
		uint64_t offset = address - ran->address;
		if (offset >= ran->size && resolver->module)
			offset += region->bias;
		if (offset < ran->size && wants_module(resolver, region->module))
			TD_TRY(add_instruction(resolver, ran, offset));
	}
	if (resolver->target->ranges.count)
		return NULL;
	return give_hint(resolver,
			 td_format(is_whole(resolver) ?
					   "no instruction that ran begins at 0x%" PRIx64 :
					   "an instruction at 0x%" PRIx64
					   " is not in what was kept",
				   address));
}

static int compare_ranges(const void *a, const void *b)
{
	const struct td_target_range *x = a, *y = b;
	return TD_COMPARE(x->module, y->module) ?: TD_COMPARE(x->start, y->start);
}

// With `whole_functions`, a range stands for all of the function that begins there.
static struct td_error *want_blocks(struct resolver *resolver, bool whole_functions,
				    uint64_t *ret_hits)
{
	struct td_target *target = resolver->target;
	*ret_hits = 0;
	for (size_t i = 0; i < resolver->ran.count; i++) {
		const struct td_ran_block *ran = &resolver->ran.items[i];
		const struct td_region *region = region_of(resolver, ran);
		uint64_t own = ran->address - region->bias;
		if (whole_functions) {
			struct td_functions *functions = NULL;
			TD_TRY(td_codemap_functions(&resolver->trace->source.code, region->module,
						    &functions));
			own = td_functions_entry(functions,
						 td_functions_find(functions, own).function);
		}
		target->wanted.items[i] = td_target_find(
			target, region->module, own, td_target_is_function(target) ? 1 : ran->size);
		*ret_hits += target->wanted.items[i] ? ran->hits : 0;
	}
	return NULL;
}

static struct td_error *check_module(const struct resolver *resolver)
{
	struct td_suggestion suggestion = { resolver->module };
	for (uint32_t i = 0; i < resolver->trace->bundle.modules.count; i++) {
		if (wants_module(resolver, i))
			return NULL;
		td_suggestion_consider(&suggestion, module_name(resolver, i));
	}
	return td_error_new(TD_BAD_ARGUMENT, "the trace has no module \"%.200s\"; %s%s",
			    resolver->module,
			    suggestion.best ? "the nearest name is " : "its /modules lists them",
			    suggestion.best ?: "");
}

static struct td_error *choose_blocks(struct resolver *resolver)
{
	struct td_target *target = resolver->target;
	td_vec_sort(&target->ranges, compare_ranges);
	uint64_t hits = 0;
	TD_TRY(td_vec_resize(&target->wanted, resolver->ran.count));
	TD_TRY(want_blocks(resolver, target->kind == TD_TARGET_ONGOING, &hits));
	// If its first instruction does not account for its calls, it may be entered in the middle.
	bool is_irregular = target->kind == TD_TARGET_FUNCTION && hits != resolver->calls;
	return is_irregular ? want_blocks(resolver, true, &hits) : NULL;
}

struct td_error *td_target_resolve(struct td_target *target, struct td_trace *trace,
				   const struct td_target_name *name)
{
	TD_CLEANUP(resolver_deinit)
	struct resolver resolver = { target, trace, name->module };
	if (resolver.module)
		TD_TRY(check_module(&resolver));
	TD_TRY(td_trace_read_array(trace, "blocks", &resolver.ran));
	if (name->function)
		TD_TRY(resolve_function(&resolver, name));
	else if (name->file)
		TD_TRY(resolve_line(&resolver, name->file, name->line));
	else
		TD_TRY(resolve_address(&resolver, name->address));
	return choose_blocks(&resolver);
}

struct td_error *td_target_all_lines(struct td_target *target, struct td_trace *trace,
				     bool only_own)
{
	TD_CLEANUP(resolver_deinit) struct resolver resolver = { target, trace };
	target->kind = TD_TARGET_LINE;
	TD_TRY(td_trace_read_array(trace, "blocks", &resolver.ran));
	td_index_each (row, &trace->db, "SELECT module, start, size, file FROM lines WHERE line") {
		const char *file = NULL;
		TD_TRY(td_place_file(trace, td_index_u32(&row, 3), &file));
		if (!only_own || td_is_own_line(trace, td_index_u32(&row, 0), file))
			TD_TRY(add_range(&resolver, &row, 1));
	}
	return choose_blocks(&resolver);
}

struct td_error *td_target_code(struct td_target *target, struct td_trace *trace,
				td_code_filter *wants, void *context)
{
	TD_CLEANUP(resolver_deinit) struct resolver resolver = { target, trace };
	target->kind = TD_TARGET_ADDRESS;
	TD_TRY(td_trace_read_array(trace, "blocks", &resolver.ran));
	td_index_each (row, &trace->db, "SELECT module, start, size FROM lines WHERE line") {
		bool is_wanted = false;
		TD_TRY(wants(context, td_index_u32(&row, 0),
			     td_index_address_key(td_index_u64(&row, 1)), &is_wanted));
		if (is_wanted)
			TD_TRY(add_range(&resolver, &row, 1));
	}
	return choose_blocks(&resolver);
}

struct td_error *td_target_addresses(struct td_target *target, struct td_trace *trace,
				     const uint64_t *addresses, size_t count)
{
	TD_CLEANUP(resolver_deinit) struct resolver resolver = { target, trace };
	target->kind = TD_TARGET_ADDRESS;
	TD_TRY(td_trace_read_array(trace, "blocks", &resolver.ran));
	td_vec_each (ran, &resolver.ran) {
		for (size_t at = td_count_leading(i, count, addresses[i] < ran->address);
		     at < count && addresses[at] - ran->address < ran->size; at++)
			TD_TRY(add_instruction(&resolver, ran, addresses[at] - ran->address));
	}
	return target->ranges.count ? choose_blocks(&resolver) : NULL;
}
