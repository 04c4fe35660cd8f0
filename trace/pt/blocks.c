#include "trace/pt/blocks.h"

#include <string.h>

#include "base/text.h"
#include "trace/pt/probe.h"
#include "trace/symbols/eh_frame.h"

#define MAX_BLOCKS ((size_t)1 << 26)
#define MAX_INSTRUCTIONS ((size_t)1 << 30)
// A block's key has this many bits for its offset in the region.
#define OFFSET_BITS 36

struct td_error *td_blocks_init(struct td_blocks *blocks, struct td_codemap *code)
{
	*blocks = (struct td_blocks){ .code = code,
				      .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
				      .count = 1 };
	TD_TRY(td_slab_init(&blocks->item_slab, MAX_BLOCKS * sizeof(struct td_block)));
	TD_TRY(td_slab_init(&blocks->function_slab, MAX_BLOCKS * sizeof(struct td_function)));
	TD_TRY(td_slab_init(&blocks->length_slab, MAX_INSTRUCTIONS));
	TD_TRY(td_slab_ensure(&blocks->item_slab, sizeof(struct td_block)));
	blocks->items = blocks->item_slab.items;
	blocks->functions = blocks->function_slab.items;
	return NULL;
}

void td_blocks_deinit(struct td_blocks *blocks)
{
	td_vec_each (probe, &blocks->idle_probes)
		td_probe_free(*probe);
	td_vec_free(&blocks->idle_probes);
	td_slab_deinit(&blocks->item_slab);
	td_slab_deinit(&blocks->function_slab);
	td_slab_deinit(&blocks->length_slab);
	td_map_free(&blocks->by_place);
	td_map_free(&blocks->prefixes);
	td_map_free(&blocks->function_numbers);
}

static enum td_stack_role role_of(const char *name, const struct td_bundle *bundle, uint32_t module)
{
	static const struct {
		const char *name;
		enum td_stack_role role;
	} known[] = {
		{ "setjmp", TD_STACK_ROLE_SETJMP },
		{ "sigsetjmp", TD_STACK_ROLE_SETJMP },
		{ "swapcontext", TD_STACK_ROLE_SWITCHES_STACKS },
		{ "setcontext", TD_STACK_ROLE_SWITCHES_STACKS },
		{ "jump_fcontext", TD_STACK_ROLE_SWITCHES_STACKS },
		{ "gogo", TD_STACK_ROLE_SWITCHES_STACKS },
		{ "runtime.gogo", TD_STACK_ROLE_SWITCHES_STACKS },
	};
	if (!name)
		return td_text_equal(bundle->modules.items[module].system_path,
				     TD_GENERATED_MODULE) ?
			       TD_STACK_ROLE_UNDIVIDED :
			       TD_STACK_ROLE_NONE;
	name += strspn(name, "_");
	// Where a thread is a task, and not a CPU, it comes back from this on its own stack.
	if (bundle->mode == TD_KERNEL && strcmp(name, "switch_to") == 0)
		return TD_STACK_ROLE_SWITCHES_STACKS;
	for (size_t i = 0; i < TD_COUNT(known); i++) {
		if (strcmp(name, known[i].name) == 0)
			return known[i].role;
	}
	return TD_STACK_ROLE_NONE;
}

// `ret_end` gets the end of the function's part that holds `address`.
static struct td_error *find_function(struct td_blocks *blocks, uint32_t module, uint64_t address,
				      uint32_t *ret, uint64_t *ret_end)
{
	struct td_functions *functions;
	TD_TRY(td_codemap_functions(blocks->code, module, &functions));
	struct td_function_range range = td_functions_find(functions, address);
	*ret_end = range.end;
	uint64_t key = (uint64_t)module << 32 | range.function;
	*ret = td_map_get(&blocks->function_numbers, key);
	if (*ret != TD_NONE)
		return NULL;
	struct td_function function = { .module = module,
					.number = range.function,
					.entry = td_functions_entry(functions, range.function),
					.role = role_of(
						td_functions_name(functions, range.function),
						blocks->code->bundle, module) };
	TD_TRY(td_slab_ensure(&blocks->function_slab,
			      (blocks->function_count + 1) * sizeof(function)));
	TD_TRY(td_map_put(&blocks->function_numbers, key, blocks->function_count));
	*ret = blocks->function_count++;
	((struct td_function *)blocks->function_slab.items)[*ret] = function;
	return NULL;
}

struct td_error *td_blocks_function(struct td_blocks *blocks, uint32_t module, uint64_t address,
				    uint32_t *ret)
{
	pthread_mutex_lock(&blocks->lock);
	struct td_error *err = find_function(blocks, module, address, ret, &(uint64_t){ 0 });
	pthread_mutex_unlock(&blocks->lock);
	return err;
}

bool td_blocks_may_be_entry(struct td_blocks *blocks, uint32_t region, uint64_t address)
{
	const struct td_region *place = &blocks->code->regions.items[region];
	struct td_functions *functions;
	pthread_mutex_lock(&blocks->lock);
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_codemap_functions(blocks->code, place->module, &functions);
	pthread_mutex_unlock(&blocks->lock);
	return err || td_functions_may_begin_at(functions, address - place->bias);
}

struct td_error *td_blocks_catches(struct td_blocks *blocks, uint32_t block, uint64_t address,
				   bool *ret)
{
	const struct td_block *pad = &blocks->items[block];
	const struct td_region *region = &blocks->code->regions.items[pad->region];
	struct td_codemap_module *module = &blocks->code->modules.items[region->module];
	pthread_mutex_lock(&blocks->lock);
	struct td_error *err =
		module->has_pads ? NULL : td_eh_frame_list_pads(module->elf, &module->pads);
	module->has_pads = !err;
	pthread_mutex_unlock(&blocks->lock);
	TD_TRY(err);
	const struct td_interval *interval =
		td_intervals_find(&module->pads, address - region->bias);
	*ret = interval && interval->value == (uint32_t)(pad->address - region->bias);
	return NULL;
}

uint32_t td_blocks_count(struct td_blocks *blocks)
{
	pthread_mutex_lock(&blocks->lock);
	uint32_t count = blocks->count;
	pthread_mutex_unlock(&blocks->lock);
	return count;
}

static struct td_error *append(struct td_blocks *blocks, struct td_map *map, uint64_t key,
			       const struct td_block *block, uint32_t *ret)
{
	TD_TRY(td_slab_ensure(&blocks->item_slab, (blocks->count + 1) * sizeof(*block)));
	TD_TRY(td_map_put(map, key, blocks->count));
	*ret = blocks->count++;
	((struct td_block *)blocks->item_slab.items)[*ret] = *block;
	return NULL;
}

// Fills in the instructions of a block whose place is set. It ends within `room` bytes, but for
// an instruction that straddles that limit.
static void read_instructions(struct td_probe *probe, const struct td_region *region,
			      struct td_block *block, uint64_t room,
			      uint8_t lengths[TD_BLOCK_MAX_INSTRUCTIONS])
{
	td_probe_seek(probe, region, block->address, block->bits);
	struct td_probed probed;
	while (td_probe_next(probe, &probed)) {
		lengths[block->count++] = probed.size;
		block->size += probed.size;
		block->exit = (uint8_t)probed.exit;
		block->target = probed.target;
		if (probed.exit != TD_EXIT_FALL || block->size >= room ||
		    block->count == TD_BLOCK_MAX_INSTRUCTIONS)
			break;
	}
}

// The same with an idle probe. It drops the lock meanwhile, for this is most of the work.
static struct td_error *probe_unlocked(struct td_blocks *blocks, struct td_block *block,
				       uint64_t room, uint8_t lengths[TD_BLOCK_MAX_INSTRUCTIONS])
{
	TD_CLEANUP(td_probe_freep) struct td_probe *probe = NULL;
	if (blocks->idle_probes.count)
		probe = blocks->idle_probes.items[--blocks->idle_probes.count];
	else
		TD_TRY(td_probe_new(&probe));
	pthread_mutex_unlock(&blocks->lock);
	read_instructions(probe, &blocks->code->regions.items[block->region], block, room, lengths);
	pthread_mutex_lock(&blocks->lock);
	return td_vec_push(&blocks->idle_probes, TD_TAKE(probe));
}

static struct td_error *get_locked(struct td_blocks *blocks, struct td_block block, uint32_t *ret)
{
	const struct td_region *region = &blocks->code->regions.items[block.region];
	uint64_t key = ((uint64_t)block.region << 2 | block.bits / 32) << OFFSET_BITS ^
		       (block.address - region->start);
	*ret = td_map_get(&blocks->by_place, key);
	if (*ret != TD_NONE)
		return NULL;

	uint64_t in_file = block.address - region->bias, end = 0;
	TD_TRY(find_function(blocks, region->module, in_file, &block.function, &end));
	// Cut where a patch ever begins or ends, a block stays the same at all times.
	uint64_t cut = td_patches_cell(&blocks->code->patches, block.address).end;
	uint8_t lengths[TD_BLOCK_MAX_INSTRUCTIONS];
	TD_TRY(probe_unlocked(blocks, &block, TD_MIN(end - in_file, cut - block.address), lengths));
	// Another thread may have been quicker.
	*ret = block.count ? td_map_get(&blocks->by_place, key) : TD_NO_BLOCK;
	if (*ret != TD_NONE)
		return NULL;
	TD_TRY(td_slab_ensure(&blocks->length_slab, blocks->length_count + block.count));
	block.lengths = memcpy((uint8_t *)blocks->length_slab.items + blocks->length_count, lengths,
			       block.count);
	blocks->length_count += block.count;
	block.is_entry = blocks->functions[block.function].entry == in_file;
	block.role = (uint8_t)blocks->functions[block.function].role;
	return append(blocks, &blocks->by_place, key, &block, ret);
}

struct td_error *td_blocks_get(struct td_blocks *blocks, uint32_t region, uint64_t address,
			       unsigned bits, uint32_t *ret)
{
	struct td_block block = { .address = address, .region = region, .bits = (uint8_t)bits };
	pthread_mutex_lock(&blocks->lock);
	struct td_error *err = get_locked(blocks, block, ret);
	pthread_mutex_unlock(&blocks->lock);
	return err;
}

static struct td_error *prefix_locked(struct td_blocks *blocks, uint32_t whole, unsigned count,
				      uint32_t *ret)
{
	uint64_t key = (uint64_t)whole << 8 | count;
	*ret = td_map_get(&blocks->prefixes, key);
	if (*ret != TD_NONE)
		return NULL;
	struct td_block block = blocks->items[whole];
	block.count = (uint8_t)count;
	block.exit = TD_EXIT_FALL;
	block.size = 0;
	for (unsigned i = 0; i < count; i++)
		block.size += block.lengths[i];
	block.target = td_block_end(&block);
	return append(blocks, &blocks->prefixes, key, &block, ret);
}

struct td_error *td_blocks_prefix(struct td_blocks *blocks, uint32_t block, unsigned count,
				  uint32_t *ret)
{
	pthread_mutex_lock(&blocks->lock);
	struct td_error *err = prefix_locked(blocks, block, count, ret);
	pthread_mutex_unlock(&blocks->lock);
	return err;
}

struct td_error *td_blocks_call_before(struct td_blocks *blocks, uint32_t block, uint32_t *ret)
{
	// The sizes of a call, without prefixes but REX, the commonest first.
	static const uint8_t sizes[] = { 5, 6, 3, 2, 7, 4, 8 };
	const struct td_block *after = &blocks->items[block];
	const struct td_region *region = &blocks->code->regions.items[after->region];
	for (size_t i = 0; i < TD_COUNT(sizes); i++) {
		if (after->address - region->start < sizes[i])
			continue;
		const uint8_t *code = region->bytes + (after->address - region->start) - sizes[i];
		if (code[0] != 0xe8 && code[code[0] >> 4 == 4] != 0xff)
			continue;
		TD_TRY(td_blocks_get(blocks, after->region, after->address - sizes[i], after->bits,
				     ret));
		const struct td_block *call = &blocks->items[*ret];
		if (call->count == 1 && call->size == sizes[i] && td_exit_is_call(call->exit))
			return NULL;
	}
	*ret = TD_NO_BLOCK;
	return NULL;
}
