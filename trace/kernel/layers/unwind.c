#include "trace/kernel/layers/unwind.h"

#include "base/text.h"
#include "trace/kernel/dump/reader.h"

#define MAX_FRAMES 1024
#define GRAPH_STACK_BYTES 4096 // the most that task_struct.ret_stack points to
#define STACK_BYTES 16384
#define KEXEC_FRAME_BYTES 1024 // the most that __crash_kexec takes
#define SAVED_REGISTERS 6      // that a function may push first
#define WORD sizeof(uint64_t)

struct walk {
	struct td_dump_reader reader;
	struct td_orc *orc;
	struct td_unwinding *stack;
	struct td_registers at; // only rip, rsp and rbp, unless `has_all`
	bool has_all;
	bool is_interrupted; // rip is the next instruction, and not a return address
	bool has_ended;
};

static void start_asleep(struct walk *walk)
{
	struct td_dump_reader *reader = &walk->reader;
	uint64_t frame = td_dump_reader_get(reader, walk->stack->task, "task_struct.thread.sp");
	walk->at.rsp = frame + td_dump_reader_size(reader, "inactive_task_frame");
	walk->at.rbp = td_dump_reader_get(reader, frame, "inactive_task_frame.bp");
	walk->at.rip = td_dump_reader_get(reader, frame, "inactive_task_frame.ret_addr");
	// A task that has never run is at the start of a function.
	const struct td_dump_symbol *symbol = td_dump_symbol_at(reader->dump, walk->at.rip);
	walk->is_interrupted = symbol && symbol->address == walk->at.rip;
}

// function_graph puts a trampoline in place of a return address. It keeps the real one with the
// address of its slot, in records whose spacing varies from kernel to kernel.
static uint64_t read_return_address(struct walk *walk, uint64_t slot)
{
	struct td_dump_reader *reader = &walk->reader;
	uint64_t address = td_dump_reader_u64(reader, slot);
	const struct td_dump_symbol *trampoline = td_dump_symbol(reader->dump, "return_to_handler");
	if (!trampoline || address != trampoline->address)
		return address;
	uint64_t records = td_dump_reader_get(reader, walk->stack->task, "task_struct.ret_stack");
	for (uint64_t at = records; at - records < GRAPH_STACK_BYTES && !reader->error;
	     at += WORD) {
		if (td_dump_reader_get(reader, at, "ftrace_ret_stack.retp") == slot)
			return td_dump_reader_get(reader, at, "ftrace_ret_stack.ret");
	}
	return address;
}

static struct td_orc_rule by_frame_pointer(const struct walk *walk)
{
	// What a call through a null pointer leaves.
	if (!walk->at.rip)
		return (struct td_orc_rule){ TD_ORC_CALL, TD_ORC_SP, .sp_offset = WORD };
	if (!walk->at.rbp)
		return (struct td_orc_rule){ walk->orc->tables.count ? TD_ORC_UNKNOWN :
								       TD_ORC_END };
	// Entry code marks a pointer to pt_regs so.
	if (walk->at.rbp & 1)
		return (struct td_orc_rule){ TD_ORC_REGISTERS, TD_ORC_BP, .sp_offset = -1ul,
					     .is_interrupted = true };
	return (struct td_orc_rule){ .kind = TD_ORC_CALL,
				     .sp_base = TD_ORC_BP,
				     .bp_base = TD_ORC_PREV_SP,
				     .sp_offset = 2 * WORD,
				     .bp_offset = -(2 * WORD) };
}

// The stack pointer from before this frame was made, or 0 if that cannot be told.
static uint64_t find_frame(struct walk *walk, const struct td_orc_rule *rule)
{
	const struct td_registers *at = &walk->at;
	switch (rule->sp_base) {
	case TD_ORC_SP:
		return at->rsp + rule->sp_offset;
	case TD_ORC_BP:
		return at->rbp + rule->sp_offset;
	case TD_ORC_SP_INDIRECT:
		return td_dump_reader_u64(&walk->reader, at->rsp) + rule->sp_offset;
	case TD_ORC_BP_INDIRECT:
		return td_dump_reader_u64(&walk->reader, at->rbp + rule->sp_offset);
	case TD_ORC_AX:
		return walk->has_all ? at->rax : 0;
	case TD_ORC_DX:
		return walk->has_all ? at->rdx : 0;
	case TD_ORC_DI:
		return walk->has_all ? at->rdi : 0;
	case TD_ORC_R10:
		return walk->has_all ? at->r10 : 0;
	case TD_ORC_R13:
		return walk->has_all ? at->r13 : 0;
	default:
		return 0;
	}
}

static const struct td_dump_symbol *function_at(const struct walk *walk, uint64_t address)
{
	const struct td_dump_symbol *symbol = td_dump_symbol_at(walk->reader.dump, address);
	return symbol && symbol->type && strchr("tTwW", symbol->type) ? symbol : NULL;
}

// A part such as "panic.cold" counts too.
static bool is_in(const struct walk *walk, uint64_t address, const char *name)
{
	const struct td_dump_symbol *symbol = function_at(walk, address);
	return symbol && td_starts_with(symbol->name, name) &&
	       strcspn(symbol->name, ".") == strlen(name);
}

static bool is_frame_pointer(struct walk *walk, uint64_t value)
{
	uint64_t caller;
	if (value - walk->at.rsp >= STACK_BYTES)
		return false;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_dump_read(walk->reader.dump, value + WORD, &caller, WORD);
	return !err && function_at(walk, caller);
}

// After a panic, kdump saves the registers inside __crash_kexec, which has no rule. So its frame is
// searched for the way back to one of its few callers. Their frame pointer is either still in its
// register, or among those that were pushed below that return address.
static bool leave_crash_kexec(struct walk *walk)
{
	struct td_dump_reader *reader = &walk->reader;
	const struct td_registers from = walk->at;
	for (uint64_t slot = from.rsp; slot - from.rsp < KEXEC_FRAME_BYTES; slot += WORD) {
		uint64_t address = read_return_address(walk, slot);
		if (!is_in(walk, address - 1, "panic") && !is_in(walk, address - 1, "vpanic") &&
		    !is_in(walk, address - 1, "crash_kexec"))
			continue;
		walk->at = (struct td_registers){ .rip = address,
						  .rsp = slot + WORD,
						  .rbp = from.rbp };
		walk->has_all = walk->is_interrupted = false;
		for (uint64_t i = 1; i <= SAVED_REGISTERS && !is_frame_pointer(walk, walk->at.rbp);
		     i++) {
			uint64_t saved = td_dump_reader_u64(reader, slot - i * WORD);
			if (is_frame_pointer(walk, saved))
				walk->at.rbp = saved;
		}
		return true;
	}
	return false;
}

static struct td_error *step(struct walk *walk, uint64_t position)
{
	struct td_dump_reader *reader = &walk->reader;
	struct td_registers *at = &walk->at;
	struct td_orc_rule rule;
	TD_TRY(td_orc_find(walk->orc, position, &rule));
	if (rule.kind == TD_ORC_UNKNOWN && is_in(walk, position, "__crash_kexec") &&
	    leave_crash_kexec(walk))
		return td_dump_reader_finish(reader);
	if (rule.kind == TD_ORC_UNLISTED)
		rule = by_frame_pointer(walk);
	walk->has_ended = rule.kind == TD_ORC_END;
	if (walk->has_ended)
		return NULL;
	uint64_t frame = rule.kind == TD_ORC_UNKNOWN ? 0 : find_frame(walk, &rule);
	TD_TRY(td_dump_reader_finish(reader));
	if (!frame || (rule.kind == TD_ORC_CALL && frame == at->rsp))
		return td_error_new(TD_NOT_FOUND,
				    "the kernel does not tell how to unwind from %#lx", at->rip);

	uint64_t rbp = at->rbp;
	if (rule.kind == TD_ORC_CALL) {
		*at = (struct td_registers){ .rip = read_return_address(walk, frame - WORD),
					     .rsp = frame,
					     .rbp = rbp };
		walk->has_all = false;
	} else {
		size_t skip =
			rule.kind == TD_ORC_REGISTERS ? 0 : offsetof(struct td_registers, rip);
		TD_TRY(td_dump_read(reader->dump, frame, (char *)at + skip, sizeof(*at) - skip));
		walk->has_all |= !skip;
	}
	if (rule.bp_base == TD_ORC_PREV_SP || rule.bp_base == TD_ORC_BP)
		at->rbp = td_dump_reader_u64(reader, (rule.bp_base == TD_ORC_BP ? rbp : frame) +
							     rule.bp_offset);
	walk->is_interrupted = rule.is_interrupted;
	return td_dump_reader_finish(reader);
}

static void write_frame(const struct walk *walk, uint64_t position, struct td_layer_writer *writer)
{
	struct td_layer_frame frame = { walk->at.rip };
	const struct td_dump_symbol *symbol = function_at(walk, position);
	if (symbol) {
		frame.function = symbol->name;
		frame.module = symbol->module ?: "vmlinux";
		frame.offset = frame.address - symbol->address;
	}
	td_layer_writer_frame(writer, &frame);
}

struct td_error *td_unwind(struct td_orc *orc, struct td_unwinding *stack,
			   struct td_layer_writer *writer)
{
	struct walk walk = { { orc->dump }, orc, stack };
	uint64_t lowest_code = td_dump_reader_symbol(&walk.reader, "_stext");
	if (stack->registers) {
		walk.at = *stack->registers;
		walk.has_all = walk.is_interrupted = true;
	} else {
		start_asleep(&walk);
	}
	TD_TRY(td_dump_reader_finish(&walk.reader));
	for (unsigned depth = 0; !walk.has_ended; depth++) {
		// The low bits of CS are the privilege level.
		if (walk.at.cs & 3) {
			stack->has_user_registers = true;
			stack->user_registers = walk.at;
			return NULL;
		}
		if (depth == MAX_FRAMES)
			return td_error_new(TD_TOO_LARGE, "only the innermost %d are kept",
					    MAX_FRAMES);
		if (!walk.is_interrupted && walk.at.rip < lowest_code)
			return td_error_new(TD_INVALID,
					    "the stack is damaged: %#lx is not a return address",
					    walk.at.rip);
		// A return address lies after its call, perhaps in the next function.
		uint64_t position = walk.is_interrupted ? walk.at.rip : walk.at.rip - 1;
		write_frame(&walk, position, writer);
		TD_TRY(step(&walk, position));
	}
	return NULL;
}
