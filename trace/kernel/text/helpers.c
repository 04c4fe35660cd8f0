// __print_flags() and the other functions that give a print format its text.
#include "trace/kernel/text/expression.h"
#include "trace/kernel/text/printf.h"

struct entry {
	uint64_t number;
	struct td_bytes name;
};

// Takes the next { number, "name" } of a table, skipping those whose number is an unresolved enum.
static bool next_entry(const struct td_print_scope *scope, const struct td_node **table,
		       struct td_c_type type, struct entry *ret)
{
	while (*table && (*table)->op == TD_OP_LIST && (*table)->operands) {
		struct td_value number = td_evaluate(scope, (*table)->operands);
		struct td_value name = td_evaluate(scope, (*table)->operands->next);
		*table = (*table)->next;
		if (name.kind != TD_VALUE_BYTES)
			break;
		if (number.kind == TD_VALUE_NUMBER) {
			*ret = (struct entry){ td_value_number(number.number, type).number,
					       td_string_in(name.bytes) };
			return true;
		}
	}
	return false;
}

static bool write_flags(const struct td_print_scope *scope, struct td_value flags,
			const struct td_node *rest, struct td_writer *out)
{
	struct td_value between = td_evaluate(scope, rest);
	if (between.kind != TD_VALUE_BYTES)
		return false;
	struct td_bytes delimiter = td_string_in(between.bytes);
	const struct td_node *table = rest->next;
	size_t pending = 0, start = out->size;
	struct entry entry;
	while (flags.number && out->size - start < TD_MAX_EVENT_TEXT &&
	       next_entry(scope, &table, flags.type, &entry)) {
		if ((flags.number & entry.number) != entry.number)
			continue;
		flags.number &= ~entry.number;
		td_write(out, delimiter.data, pending);
		td_write(out, entry.name.data, entry.name.size);
		pending = delimiter.size;
	}
	if (flags.number) {
		td_write(out, delimiter.data, pending);
		td_write_hex(out, flags.number);
	}
	return true;
}

static bool write_symbolic(const struct td_print_scope *scope, struct td_value value,
			   const struct td_node *table, struct td_writer *out)
{
	struct entry entry;
	while (next_entry(scope, &table, value.type, &entry)) {
		if (entry.number == value.number) {
			td_write(out, entry.name.data, entry.name.size);
			return true;
		}
	}
	td_write_hex(out, value.number);
	return true;
}

static bool write_hex(const struct td_print_scope *scope, struct td_bytes bytes,
		      const struct td_node *call, struct td_writer *out)
{
	struct td_value size = td_evaluate(scope, call->operands->next);
	if (size.kind != TD_VALUE_NUMBER || size.number > bytes.size)
		return false;
	bytes.size = size.number;
	td_write_hex_bytes(out, bytes, call->op == TD_OP_HEX ? " " : "");
	return true;
}

static bool write_array(const struct td_print_scope *scope, struct td_value array,
			const struct td_node *rest, struct td_writer *out)
{
	struct td_value count = td_evaluate(scope, rest);
	struct td_value size = td_evaluate(scope, rest ? rest->next : NULL);
	if (count.kind != TD_VALUE_NUMBER || size.kind != TD_VALUE_NUMBER || !size.number ||
	    size.number > 8 || count.number > array.bytes.size / size.number)
		return false;
	array.type = (struct td_c_type){ (uint8_t)size.number };
	array.bytes.size = count.number * size.number;
	td_write_array(out, scope->origin, &array);
	return true;
}

bool td_run_helper(const struct td_print_scope *scope, const struct td_node *call,
		   struct td_writer *out)
{
	struct td_value first = td_evaluate(scope, call->operands);
	const struct td_node *rest = call->operands->next;
	if (call->op == TD_OP_FLAGS || call->op == TD_OP_SYMBOLIC) {
		if (first.kind != TD_VALUE_NUMBER)
			return false;
		struct td_c_type type = { call->value.type.size ?: scope->origin->long_size };
		first = td_value_number(first.number, type);
		return (call->op == TD_OP_FLAGS ? write_flags : write_symbolic)(scope, first, rest,
										out);
	}
	if (first.kind != TD_VALUE_BYTES)
		return false;
	if (call->op == TD_OP_BITMASK)
		return td_write_bitmap(out, scope->origin, first.bytes, first.bytes.size * 8,
				       false);
	if (call->op == TD_OP_ARRAY)
		return write_array(scope, first, rest, out);
	return write_hex(scope, first.bytes, call, out);
}
