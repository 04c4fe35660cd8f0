// The "print fmt" of an event: a format string, and C expressions over the record's fields.
//
// libtraceevent parses these too, but not as C does: it takes a - b - c for a - (b - c), and its
// tree has neither parentheses nor types to put that right.
#pragma once

#include "base/vec.h"
#include "base/writer.h"
#include "trace/kernel/text/value.h"

enum td_operator {
	TD_OP_CONSTANT,
	TD_OP_FIELD,
	TD_OP_ADDRESS, // of a field
	TD_OP_CAST,
	TD_OP_ITEM,
	TD_OP_CHOICE,
	TD_OP_LENGTH,
	TD_OP_SWAP,
	TD_OP_LIST, // in braces

	TD_OP_OR,
	TD_OP_AND,
	TD_OP_BIT_OR,
	TD_OP_BIT_XOR,
	TD_OP_BIT_AND,
	TD_OP_EQUAL,
	TD_OP_UNEQUAL,
	TD_OP_LESS,
	TD_OP_AT_MOST,
	TD_OP_MORE,
	TD_OP_AT_LEAST,
	TD_OP_LEFT,
	TD_OP_RIGHT,
	TD_OP_ADD,
	TD_OP_SUBTRACT,
	TD_OP_MULTIPLY,
	TD_OP_DIVIDE,
	TD_OP_REMAINDER,

	// The helpers, which give text.
	TD_OP_FLAGS,
	TD_OP_SYMBOLIC,
	TD_OP_HEX,
	TD_OP_HEX_STRING,
	TD_OP_ARRAY,
	TD_OP_BITMASK,
};

struct td_node {
	enum td_operator op;
	unsigned height;
	struct td_node *operands, *next;
	// A constant; or the type that a cast gives, with the items' type and an item size for a
	// pointer.
	struct td_value value;
	const struct td_format_field *field;
};

struct td_print_format {
	struct td_node
		*nodes; // the format string, and after it the arguments; NULL if not understood
	TD_VEC(void *) allocations;
};

// `text` follows "print fmt:". `fields` must outlive the result. Fails only without memory.
TD_MUST_USE struct td_error *td_print_format_parse(const char *text,
						   const struct td_format_fields *fields,
						   const struct td_origin *origin,
						   struct td_print_format *ret);
void td_print_format_deinit(struct td_print_format *format);

// A fault if `node` is NULL.
struct td_value td_evaluate(const struct td_print_scope *scope, const struct td_node *node);

// Writes the text of a TD_VALUE_HELPER. Returns false if an operand is unfit.
bool td_run_helper(const struct td_print_scope *scope, const struct td_node *call,
		   struct td_writer *out);
