// C's arithmetic, with its promotions, at the traced kernel's word size.
#include "trace/kernel/text/expression.h"

static const struct td_value fault = { .kind = TD_VALUE_FAULT };

static struct td_value truth(bool holds)
{
	return td_value_number(holds, (struct td_c_type){ 4, true });
}

// What an operation gives when its operand is not a number.
static struct td_value unfit(const struct td_value *operand)
{
	return operand->kind == TD_VALUE_UNKNOWN ? *operand : fault;
}

static struct td_c_type promoted(struct td_c_type type)
{
	return type.size < 4 ? (struct td_c_type){ 4, true } : type;
}

static struct td_c_type common_type(struct td_c_type a, struct td_c_type b)
{
	a = promoted(a);
	b = promoted(b);
	if (a.size != b.size)
		return a.size > b.size ? a : b;
	return (struct td_c_type){ a.size, a.is_signed && b.is_signed };
}

static struct td_value divide(enum td_operator op, uint64_t a, uint64_t b, struct td_c_type type)
{
	if (!b)
		return fault;
	uint64_t quotient = !type.is_signed ? a / b :
			    b == UINT64_MAX ? -a :
					      (uint64_t)((int64_t)a / (int64_t)b);
	return td_value_number(op == TD_OP_DIVIDE ? quotient : a - quotient * b, type);
}

static struct td_value shift(enum td_operator op, const struct td_value *left, uint64_t bits)
{
	struct td_c_type type = promoted(left->type);
	if (bits >= 64)
		return fault;
	if (op == TD_OP_LEFT)
		return td_value_number(left->number << bits, type);
	return td_value_number(type.is_signed ? (uint64_t)((int64_t)left->number >> bits) :
						left->number >> bits,
			       type);
}

static struct td_value calculate(enum td_operator op, const struct td_value *left,
				 const struct td_value *right)
{
	struct td_c_type type = common_type(left->type, right->type);
	uint64_t a = td_value_number(left->number, type).number;
	uint64_t b = td_value_number(right->number, type).number;
	int order = type.is_signed ? TD_COMPARE((int64_t)a, (int64_t)b) : TD_COMPARE(a, b);
	uint64_t item_size = right->item_size ? 1 : left->item_size ?: 1;
	switch (op) {
	case TD_OP_BIT_OR:
		return td_value_number(a | b, type);
	case TD_OP_BIT_XOR:
		return td_value_number(a ^ b, type);
	case TD_OP_BIT_AND:
		return td_value_number(a & b, type);
	case TD_OP_EQUAL:
		return truth(order == 0);
	case TD_OP_UNEQUAL:
		return truth(order != 0);
	case TD_OP_LESS:
		return truth(order < 0);
	case TD_OP_AT_MOST:
		return truth(order <= 0);
	case TD_OP_MORE:
		return truth(order > 0);
	case TD_OP_AT_LEAST:
		return truth(order >= 0);
	case TD_OP_LEFT:
	case TD_OP_RIGHT:
		return shift(op, left, right->number);
	case TD_OP_ADD:
		return td_value_number(a + b * item_size, type);
	case TD_OP_SUBTRACT:
		return td_value_number((a - b * item_size) / (right->item_size ?: 1), type);
	case TD_OP_MULTIPLY:
		return td_value_number(a * b, type);
	default:
		return divide(op, a, b, type);
	}
}

static struct td_value evaluate_binary(const struct td_print_scope *scope,
				       const struct td_node *node)
{
	struct td_value left = td_evaluate(scope, node->operands);
	bool is_logical = node->op == TD_OP_OR || node->op == TD_OP_AND;
	if (is_logical && left.kind == TD_VALUE_NUMBER && !left.number == (node->op == TD_OP_AND))
		return truth(left.number);
	struct td_value right = td_evaluate(scope, node->operands->next);
	if (right.kind != TD_VALUE_NUMBER)
		return unfit(&right);
	if (node->op == TD_OP_ITEM)
		return td_value_item(scope->origin, &left, right.number);
	if (left.kind != TD_VALUE_NUMBER)
		return unfit(&left);
	return is_logical ? truth(right.number) : calculate(node->op, &left, &right);
}

static struct td_value evaluate_choice(const struct td_print_scope *scope,
				       const struct td_node *node)
{
	const struct td_node *first = node->operands->next, *second = first->next;
	struct td_value condition = td_evaluate(scope, node->operands);
	if (condition.kind != TD_VALUE_NUMBER && condition.kind != TD_VALUE_BYTES)
		return unfit(&condition);
	if (condition.kind == TD_VALUE_BYTES || condition.number)
		return second ? td_evaluate(scope, first) : condition;
	return td_evaluate(scope, second ?: first);
}

static struct td_value evaluate_cast(const struct td_print_scope *scope, const struct td_node *node)
{
	const struct td_value *to = &node->value;
	struct td_value value = td_evaluate(scope, node->operands);
	bool is_to_pointer = to->kind == TD_VALUE_BYTES;
	if (value.kind == TD_VALUE_BYTES && is_to_pointer) {
		value.type = to->type;
	} else if (value.kind == TD_VALUE_NUMBER && is_to_pointer) {
		value = td_value_number(value.number,
					(struct td_c_type){ scope->origin->long_size });
		value.item_size = to->item_size;
	} else if (value.kind == TD_VALUE_NUMBER && to->type.size) {
		value = td_value_number(value.number, to->type);
	}
	return value;
}

static struct td_value evaluate_unary(const struct td_print_scope *scope,
				      const struct td_node *node)
{
	struct td_value value = td_evaluate(scope, node->operands);
	struct td_c_type type = node->value.type;
	if (node->op == TD_OP_LENGTH && value.kind == TD_VALUE_BYTES)
		return td_value_number(value.bytes.size, (struct td_c_type){ 4 });
	if (node->op == TD_OP_SWAP && value.kind == TD_VALUE_NUMBER)
		return td_value_number(__builtin_bswap64(value.number) >> (64 - 8 * type.size),
				       type);
	return unfit(&value);
}

static struct td_value evaluate_address(const struct td_print_scope *scope,
					const struct td_format_field *field)
{
	struct td_value value = td_value_of_field(scope, field);
	if (value.kind == TD_VALUE_NUMBER) {
		value.kind = TD_VALUE_BYTES;
		value.bytes =
			(struct td_bytes){ scope->record.data + field->offset, value.type.size };
	}
	return value;
}

struct td_value td_evaluate(const struct td_print_scope *scope, const struct td_node *node)
{
	if (!node)
		return fault;
	switch (node->op) {
	case TD_OP_CONSTANT:
		return node->value;
	case TD_OP_FIELD:
		return td_value_of_field(scope, node->field);
	case TD_OP_ADDRESS:
		return evaluate_address(scope, node->field);
	case TD_OP_CAST:
		return evaluate_cast(scope, node);
	case TD_OP_CHOICE:
		return evaluate_choice(scope, node);
	case TD_OP_LENGTH:
	case TD_OP_SWAP:
		return evaluate_unary(scope, node);
	case TD_OP_LIST:
		return fault;
	case TD_OP_FLAGS ... TD_OP_BITMASK:
		return (struct td_value){ .kind = TD_VALUE_HELPER, .helper = node };
	default:
		return evaluate_binary(scope, node);
	}
}
