// DWARF 5, sections 2.5 and 2.6. Whatever is not understood here counts as not known.
#include "trace/replay/values/machine.h"

#include <dwarf.h>

#define MAX_DEPTH 64
#define MAX_STEPS 1000
#define VECTOR_COUNT 16
#define VECTOR_BYTES 16U

struct stack {
	uint64_t items[MAX_DEPTH];
	size_t depth;
	bool failed;
	bool is_typed; // it holds the bits of some other type, with which we cannot reckon
};

struct td_machine_frame td_machine_frame_of(const struct td_core_thread *thread)
{
	const struct user_regs_struct *r = &thread->registers;
	return (struct td_machine_frame){ .registers = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi,
							 r->rdi, r->rbp, r->rsp, r->r8, r->r9,
							 r->r10, r->r11, r->r12, r->r13, r->r14,
							 r->r15, r->rip },
					  .known = (1U << TD_DWARF_REGISTERS) - 1,
					  .vectors = thread->vectors,
					  .is_stopped = true };
}

static void push(struct stack *stack, uint64_t value)
{
	stack->failed |= stack->depth == MAX_DEPTH;
	if (!stack->failed)
		stack->items[stack->depth++] = value;
}

static uint64_t pick(struct stack *stack, uint64_t below)
{
	stack->failed |= below >= stack->depth;
	return stack->failed ? 0 : stack->items[stack->depth - 1 - below];
}

static uint64_t pop(struct stack *stack)
{
	uint64_t value = pick(stack, 0);
	stack->depth -= !stack->failed;
	return value;
}

void td_object_load(struct td_object *object, size_t offset, const struct td_kept_memory *memory,
		    uint64_t address, size_t size)
{
	for (size_t i = 0; i < size && offset + i < TD_MAX_OBJECT_BYTES; i++)
		object->is_known[offset + i] =
			td_kept_read(memory, address + i, &object->bytes[offset + i], 1);
}

static void fill(struct td_object *object, size_t offset, struct td_bytes bytes, size_t size)
{
	for (size_t i = 0; i < TD_MIN(size, bytes.size) && offset + i < TD_MAX_OBJECT_BYTES; i++) {
		object->bytes[offset + i] = bytes.data[i];
		object->is_known[offset + i] = true;
	}
}

bool td_object_number(const struct td_object *object, size_t offset, size_t size, uint64_t *ret)
{
	if (!size || size > sizeof(*ret) || offset > TD_MAX_OBJECT_BYTES - size ||
	    memchr(object->is_known + offset, false, size))
		return false;
	*ret = 0;
	memcpy(ret, object->bytes + offset, size);
	return true;
}

// Empty if it is not known.
static struct td_bytes register_bytes(const struct td_machine_frame *frame, uint64_t number)
{
	if (number < TD_DWARF_REGISTERS)
		return (struct td_bytes){ (const uint8_t *)&frame->registers[number],
					  frame->known >> number & 1 ? sizeof(uint64_t) : 0 };
	number -= TD_DWARF_REGISTERS;
	if (number >= VECTOR_COUNT || !frame->vectors.size)
		return (struct td_bytes){ 0 };
	return (struct td_bytes){ frame->vectors.data +
					  offsetof(struct user_fpregs_struct, xmm_space) +
					  number * VECTOR_BYTES,
				  VECTOR_BYTES };
}

static void push_bytes(struct stack *stack, struct td_bytes bytes, uint64_t addend)
{
	uint64_t value = 0;
	stack->failed |= !bytes.size;
	if (bytes.size)
		memcpy(&value, bytes.data, TD_MIN(bytes.size, sizeof(value)));
	push(stack, value + addend);
}

bool td_names_register(const Dwarf_Op *ops, size_t count, unsigned *ret)
{
	if (count != 1)
		return false;
	bool is_short = ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg31;
	*ret = is_short ? ops->atom - (unsigned)DW_OP_reg0 : (unsigned)ops->number;
	return is_short || ops->atom == DW_OP_regx;
}

static bool is_typed_register(const Dwarf_Op *op)
{
	return op->atom == DW_OP_regval_type || op->atom == DW_OP_GNU_regval_type;
}

static bool find_operand(const struct td_evaluation *evaluation, const Dwarf_Op *op,
			 Dwarf_Attribute *ret)
{
	return evaluation->attribute && !dwarf_getlocation_attr(evaluation->attribute, op, ret);
}

static struct td_bytes block_of(const struct td_evaluation *evaluation, const Dwarf_Op *op)
{
	Dwarf_Attribute operand;
	Dwarf_Block block;
	if (!find_operand(evaluation, op, &operand) || dwarf_formblock(&operand, &block))
		return (struct td_bytes){ 0 };
	return (struct td_bytes){ block.data, block.length };
}

static void push_entry_value(const struct td_evaluation *evaluation, const Dwarf_Op *op,
			     struct stack *stack)
{
	Dwarf_Attribute operand;
	Dwarf_Op *ops;
	size_t count;
	unsigned number;
	uint64_t value = 0;
	stack->failed |= !evaluation->entry_value || !find_operand(evaluation, op, &operand) ||
			 dwarf_getlocation(&operand, &ops, &count) || count != 1;
	if (stack->failed)
		return;
	stack->is_typed |= is_typed_register(ops);
	stack->failed = (!td_names_register(ops, count, &number) && !is_typed_register(ops)) ||
			!evaluation->entry_value(evaluation->context, number, &value);
	push(stack, value);
}

static void push_memory(const struct td_evaluation *evaluation, struct stack *stack, uint64_t size)
{
	uint64_t address = pop(stack), value = 0;
	stack->failed |= stack->is_typed || size > sizeof(value) ||
			 !td_kept_read(evaluation->memory, address, &value, size);
	push(stack, value);
}

// Before its last instruction, a function has given its caller the frame pointer back.
static void push_local(const struct td_evaluation *evaluation, struct stack *stack, uint64_t offset)
{
	uint64_t address = evaluation->frame_base + offset;
	const struct td_machine_frame *frame = evaluation->frame;
	stack->failed |= !evaluation->has_frame_base ||
			 ((int64_t)offset < 0 && address >= frame->cfa) ||
			 address + 128 < frame->registers[TD_DWARF_RSP];
	push(stack, address);
}

// Operations that bring a value from outside the stack.
static bool load(const struct td_evaluation *evaluation, const Dwarf_Op *op, struct stack *stack)
{
	const struct td_machine_frame *frame = evaluation->frame;
	Dwarf_Attribute operand;
	Dwarf_Addr address = 0;
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push(stack, op->atom - (uint64_t)DW_OP_lit0);
		return true;
	case DW_OP_const1u ... DW_OP_consts:
		push(stack, op->number);
		return true;
	case DW_OP_addr:
		push(stack, op->number + frame->region->bias);
		return true;
	case DW_OP_addrx:
		stack->failed |= !find_operand(evaluation, op, &operand) ||
				 dwarf_formaddr(&operand, &address);
		push(stack, address + frame->region->bias);
		return true;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_bytes(stack, register_bytes(frame, op->atom - (uint64_t)DW_OP_breg0),
			   op->number);
		return true;
	case DW_OP_bregx:
		push_bytes(stack, register_bytes(frame, op->number), op->number2);
		return true;
	case DW_OP_fbreg:
		push_local(evaluation, stack, op->number);
		return true;
	case DW_OP_call_frame_cfa:
		stack->failed |= !frame->cfa;
		push(stack, frame->cfa);
		return true;
	case DW_OP_deref:
	case DW_OP_deref_size:
		push_memory(evaluation, stack, op->atom == DW_OP_deref ? 8 : op->number);
		return true;
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		push_entry_value(evaluation, op, stack);
		return true;
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		push_memory(evaluation, stack, op->number);
		break;
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		push_bytes(stack, register_bytes(frame, op->number), 0);
		break;
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		push_bytes(stack, block_of(evaluation, op), 0);
		break;
	default:
		return false;
	}
	stack->is_typed = true;
	return true;
}

static uint64_t combine(struct stack *stack, uint8_t atom)
{
	uint64_t b = pop(stack), a = pop(stack);
	int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		stack->failed |= !b;
		return signed_b == -1 || !b ? -a : (uint64_t)(signed_a / signed_b);
	case DW_OP_mod:
		stack->failed |= !b;
		return b ? a % b : 0;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (uint64_t)(signed_a >> TD_MIN(b, 63));
	case DW_OP_eq:
	case DW_OP_ne:
		return (a == b) == (atom == DW_OP_eq);
	case DW_OP_lt:
	case DW_OP_ge:
		return (signed_a < signed_b) == (atom == DW_OP_lt);
	case DW_OP_gt:
	case DW_OP_le:
		return (signed_a > signed_b) == (atom == DW_OP_gt);
	default:
		stack->failed = true;
		return 0;
	}
}

// Moves the top item below so many others.
static void sink(struct stack *stack, size_t others)
{
	uint64_t top = pick(stack, 0);
	pick(stack, others);
	if (stack->failed)
		return;
	uint64_t *lowest = stack->items + stack->depth - 1 - others;
	memmove(lowest + 1, lowest, others * sizeof(*lowest));
	*lowest = top;
}

static void reckon(const Dwarf_Op *op, struct stack *stack)
{
	stack->failed |= stack->is_typed;
	if (op->atom == DW_OP_dup || op->atom == DW_OP_over || op->atom == DW_OP_pick)
		push(stack,
		     pick(stack, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over));
	else if (op->atom == DW_OP_drop)
		pop(stack);
	else if (op->atom == DW_OP_swap || op->atom == DW_OP_rot)
		sink(stack, op->atom == DW_OP_swap ? 1 : 2);
	else if (op->atom == DW_OP_plus_uconst)
		push(stack, pop(stack) + op->number);
	else if (op->atom == DW_OP_neg || op->atom == DW_OP_not)
		push(stack, ~pop(stack) + (op->atom == DW_OP_neg));
	else
		push(stack, combine(stack, op->atom));
}

static size_t follow_branch(const Dwarf_Op *ops, size_t count, size_t at, struct stack *stack)
{
	enum { BRANCH_BYTES = 3 };
	if (ops[at].atom == DW_OP_bra && !pop(stack))
		return at + 1;
	uint64_t target = ops[at].offset + BRANCH_BYTES + (uint64_t)(int16_t)ops[at].number;
	size_t next = 0;
	while (next < count && ops[next].offset < target)
		next++;
	stack->failed |= stack->is_typed || (next < count && ops[next].offset != target);
	return next;
}

bool td_evaluate_number(const struct td_evaluation *evaluation, const Dwarf_Op *ops, size_t count,
			uint64_t *ret)
{
	struct stack stack = { .depth = 0 };
	unsigned number;
	if (td_names_register(ops, count, &number)) {
		push_bytes(&stack, register_bytes(evaluation->frame, number), 0);
		count = 0;
	}
	for (size_t at = 0, steps = 0; at < count && !stack.failed; steps++) {
		const Dwarf_Op *op = &ops[at];
		bool branches = op->atom == DW_OP_bra || op->atom == DW_OP_skip;
		at = branches ? follow_branch(ops, count, at, &stack) : at + 1;
		if (!branches && !load(evaluation, op, &stack))
			reckon(op, &stack);
		stack.failed |= steps == MAX_STEPS;
	}
	*ret = pop(&stack);
	return !stack.failed;
}

static void evaluate_piece(const struct td_evaluation *evaluation, const Dwarf_Op *ops,
			   size_t count, size_t offset, size_t size, struct td_object *object)
{
	unsigned number;
	uint64_t value;
	bool is_value = count && ops[count - 1].atom == DW_OP_stack_value;
	if (td_names_register(ops, count, &number))
		fill(object, offset, register_bytes(evaluation->frame, number), size);
	else if (count == 1 && ops->atom == DW_OP_implicit_value)
		fill(object, offset, block_of(evaluation, ops), size);
	else if (!td_evaluate_number(evaluation, ops, count - is_value, &value))
		return;
	else if (is_value)
		fill(object, offset, (struct td_bytes){ (uint8_t *)&value, sizeof(value) }, size);
	else
		td_object_load(object, offset, evaluation->memory, value, size);
}

void td_evaluate_object(const struct td_evaluation *evaluation, const Dwarf_Op *ops, size_t count,
			size_t size, struct td_object *object)
{
	size_t first = 0, offset = 0;
	for (size_t at = 0; at < count && offset < TD_MAX_OBJECT_BYTES; at++) {
		// Where those after it lie is no longer known.
		if (ops[at].atom == DW_OP_bit_piece)
			return;
		if (ops[at].atom != DW_OP_piece)
			continue;
		size_t piece = TD_MIN(ops[at].number, TD_MAX_OBJECT_BYTES);
		evaluate_piece(evaluation, ops + first, at - first, offset, piece, object);
		first = at + 1;
		offset += piece;
	}
	if (!first)
		evaluate_piece(evaluation, ops, count, 0, size, object);
}
