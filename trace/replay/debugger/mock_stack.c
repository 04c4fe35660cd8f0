#include "trace/replay/debugger/mock_stack.h"

#include "base/text.h"
#include "trace/replay/cursor.h"
#include "trace/replay/debugger/program.h"
#include "trace/replay/places.h"
#include "trace/replay/stack/callers.h"

#define THREAD_BITS 36
#define MAX_THREADS ((uint64_t)1 << (48 - THREAD_BITS))
// The size of a frame whose rule leaves it open.
#define FRAME_BYTES 4096

enum { PUSH_RBP = 0x55, RET = 0xc3 };

struct builder {
	const struct td_replay_thread *thread;
	uint64_t index;
	struct td_mock_stack *stack; // its registers are what the frames so far need of the next
	bool keeps_words;
	TD_VEC(struct td_cfi) tables; // by module
	TD_VEC(struct td_frame_rule) rules;
	struct td_map rule_by_address;
};

static void builder_deinit(struct builder *builder)
{
	td_vec_each (table, &builder->tables)
		td_cfi_deinit(table);
	td_vec_free(&builder->tables);
	td_vec_free(&builder->rules);
	td_map_free(&builder->rule_by_address);
}

// What GDB assumes of code without a rule: a frame pointer if the function begins by setting one
// up, and else the return address on top.
static struct td_error *guess_rule(struct td_trace *trace, const struct td_region *region,
				   uint64_t address, struct td_frame_rule *ret)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	*ret = (struct td_frame_rule){ TD_DWARF_RSP, .offset = 8,
				       .saved[TD_DWARF_RIP] = { TD_SAVED_AT_CFA, .offset = -8 } };
	struct td_place place;
	TD_TRY(td_place_find(trace, region->module, address - region->bias, &place));
	uint64_t entry = place.entry + region->bias;
	uint8_t code[4] = { 0 };
	td_region_read(region, entry, code, sizeof(code));
	if (!memcmp(code, endbr64, sizeof(code)))
		td_region_read(region, entry += sizeof(endbr64), code, sizeof(code));
	if (!place.function || code[0] != PUSH_RBP || address <= entry)
		return NULL;
	ret->offset = 16;
	ret->saved[TD_DWARF_RBP] = (struct td_saved_register){ TD_SAVED_AT_CFA, .offset = -16 };
	bool moves_rsp =
		!memcmp(code + 1, "\x48\x89\xe5", 3) || !memcmp(code + 1, "\x48\x8b\xec", 3);
	if (moves_rsp && address > entry + 1)
		ret->base = TD_DWARF_RBP;
	return NULL;
}

static struct td_error *find_rule(struct builder *builder, const struct td_region *region,
				  uint64_t address, const struct td_frame_rule **ret)
{
	struct td_trace *trace = builder->thread->trace;
	uint32_t number = td_map_get(&builder->rule_by_address, address);
	if (number == TD_NONE) {
		struct td_cfi *table = &builder->tables.items[region->module];
		table->elf = trace->source.code.modules.items[region->module].elf;
		table->debug = trace->source.code.modules.items[region->module].debug;
		struct td_frame_rule rule;
		if (!td_cfi_find(table, address - region->bias, &rule))
			TD_TRY(guess_rule(trace, region, address, &rule));
		number = (uint32_t)builder->rules.count;
		TD_TRY(td_vec_push(&builder->rules, rule));
		TD_TRY(td_map_put(&builder->rule_by_address, address, number));
	}
	*ret = &builder->rules.items[number];
	return NULL;
}

static struct td_error *add_word(struct builder *builder, uint64_t address, uint64_t value)
{
	return builder->keeps_words ? td_vec_push(&builder->stack->words,
						  (struct td_mock_word){ address, value }) :
				      NULL;
}

static void set_register(struct td_mock_stack *stack, unsigned number, uint64_t value)
{
	stack->registers[number] = value;
	stack->known |= 1U << number;
}

// Puts a register of the caller where its callee's rule says that it is.
static struct td_error *save_register(struct builder *builder, const struct td_frame_rule *rule,
				      const struct td_mock_stack *caller, unsigned number)
{
	struct td_mock_stack *stack = builder->stack;
	const struct td_saved_register *saved = &rule->saved[number];
	uint64_t value = caller->registers[number], base = caller->registers[TD_DWARF_RSP];
	if (saved->kind == TD_SAVED_UNCHANGED || saved->kind == TD_SAVED_IN_BASE) {
		unsigned holder = saved->kind == TD_SAVED_IN_BASE ? saved->base : number;
		if (holder != rule->base)
			set_register(stack, holder, value);
		return NULL;
	}
	if (saved->kind == TD_SAVED_AT_BASE) {
		if (!(stack->known >> saved->base & 1))
			set_register(stack, saved->base, base - FRAME_BYTES / 2);
		base = stack->registers[saved->base];
	}
	return add_word(builder, base + (uint64_t)saved->offset, value);
}

// Adds a frame within those so far. Its caller's stack pointer is its canonical frame address.
static struct td_error *add_frame(struct builder *builder, const struct td_region *region,
				  uint64_t address, bool is_calling)
{
	const struct td_frame_rule *rule = NULL;
	TD_TRY(find_rule(builder, region, address - is_calling, &rule));
	struct td_mock_stack *stack = builder->stack;
	const struct td_mock_stack caller = *stack;
	uint64_t cfa = caller.registers[TD_DWARF_RSP], base = cfa - (uint64_t)rule->offset;
	if (rule->is_indirect) {
		base -= FRAME_BYTES;
		TD_TRY(add_word(builder, cfa - FRAME_BYTES, cfa - (uint64_t)rule->addend));
	}
	stack->known = 0;
	set_register(stack, TD_DWARF_RSP, base - FRAME_BYTES);
	set_register(stack, rule->base, base);
	for (unsigned i = 0; i < TD_DWARF_REGISTERS; i++)
		if (caller.known >> i & 1 && i != TD_DWARF_RSP)
			TD_TRY(save_register(builder, rule, &caller, i));
	set_register(stack, TD_DWARF_RIP, address);
	// At a return, GDB may pass over the rule, and take the caller's registers as restored.
	uint8_t opcode = 0;
	td_region_read(region, address, &opcode, 1);
	for (unsigned i = 0; i < TD_DWARF_REGISTERS && opcode == RET && !is_calling; i++)
		if ((caller.known & ~stack->known) >> i & 1)
			set_register(stack, i, caller.registers[i]);
	return NULL;
}

// A handler returns to code that calls rt_sigreturn, by which a debugger knows its frame. That is
// in the C library or, in a static program, beside the handler.
static struct td_error *add_restorer(struct builder *builder, const struct td_region *handler)
{
	static const uint8_t code[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	const struct td_trace *trace = builder->thread->trace;
	const struct td_codemap *map = &trace->source.code;
	const struct td_region *region = handler;
	struct td_image image;
	TD_TRY(td_thread_image(builder->thread, builder->index, &image));
	td_vec_each (placed, &map->spaces.items[image.process].placements) {
		const char *path = trace->bundle.modules.items[placed->mapping->module].system_path;
		const struct td_region *other = &map->regions.items[placed->region];
		if (td_starts_with(td_base_name(path), "libc.so") &&
		    td_codemap_find(map, &image, other->start) == placed->region)
			region = other;
	}
	const uint8_t *found =
		memmem(region->bytes, region->end - region->start, code, sizeof(code));
	return found ? add_frame(builder, region, region->start + (uint64_t)(found - region->bytes),
				 true) :
		       NULL;
}

static int compare_words(const void *a, const void *b)
{
	const struct td_mock_word *x = a, *y = b;
	return TD_COMPARE(x->address, y->address);
}

struct td_error *td_mock_stack_at(const struct td_replay_thread *thread, uint64_t index,
				  struct td_mock_stack *stack)
{
	struct td_trace *trace = thread->trace;
	TD_CLEANUP(td_callers_deinit) struct td_callers callers = { 0 };
	TD_TRY(td_callers_at(thread, index, &callers));
	TD_CLEANUP(builder_deinit) struct builder builder = { thread, index, stack };
	TD_TRY(td_vec_resize(&builder.tables, trace->source.code.modules.count));
	stack->top = (TD_MOCK_STACK_PREFIX << 48) +
		     ((thread->id % MAX_THREADS + 1) << THREAD_BITS) - FRAME_BYTES;
	stack->end = stack->top;
	set_register(stack, TD_DWARF_RSP, stack->top);
	for (size_t i = callers.frames.count; i--;) {
		const struct td_real_frame *frame = &callers.frames.items[i];
		const struct td_region *region =
			td_trace_region(trace, td_trace_block(trace, frame->block));
		if (i + 1 == stack->limit)
			stack->end = stack->registers[TD_DWARF_RSP];
		builder.keeps_words = i < stack->limit;
		if (frame->call.frame.kind == TD_FRAME_HANDLER)
			TD_TRY(add_restorer(&builder, region));
		TD_TRY(add_frame(&builder, region, frame->address, frame->is_calling));
	}
	td_vec_sort(&stack->words, compare_words);
	return NULL;
}
