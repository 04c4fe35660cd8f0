// A recursive descent parser. Each function returns NULL for what it does not understand.
#include "base/text.h"
#include "trace/kernel/text/expression.h"
#include "trace/kernel/text/token.h"

#define MAX_NESTING 200
#define MAX_NODES 50000

struct parser {
	const char *at;
	unsigned nesting;
	const struct td_format_fields *fields;
	const struct td_origin *origin;
	struct td_print_format *format;
	struct td_error *error;
};

// A longer sign precedes those that it starts with.
static const struct binary {
	const char *sign;
	enum td_operator op;
	unsigned precedence;
} binaries[] = {
	{ "||", TD_OP_OR, 1 },	     { "&&", TD_OP_AND, 2 },	  { "|", TD_OP_BIT_OR, 3 },
	{ "^", TD_OP_BIT_XOR, 4 },   { "&", TD_OP_BIT_AND, 5 },	  { "==", TD_OP_EQUAL, 6 },
	{ "!=", TD_OP_UNEQUAL, 6 },  { "<<", TD_OP_LEFT, 8 },	  { ">>", TD_OP_RIGHT, 8 },
	{ "<=", TD_OP_AT_MOST, 7 },  { ">=", TD_OP_AT_LEAST, 7 }, { "<", TD_OP_LESS, 7 },
	{ ">", TD_OP_MORE, 7 },	     { "+", TD_OP_ADD, 9 },	  { "-", TD_OP_SUBTRACT, 9 },
	{ "*", TD_OP_MULTIPLY, 10 }, { "/", TD_OP_DIVIDE, 10 },	  { "%", TD_OP_REMAINDER, 10 },
};

static const struct function {
	const char *name;
	enum td_operator op;
	bool takes_field;
	uint8_t size;
} functions[] = {
	{ "__get_str", TD_OP_FIELD, true },
	{ "__get_rel_str", TD_OP_FIELD, true },
	{ "__get_sockaddr", TD_OP_FIELD, true },
	{ "__get_rel_sockaddr", TD_OP_FIELD, true },
	{ "__get_dynamic_array", TD_OP_FIELD, true },
	{ "__get_rel_dynamic_array", TD_OP_FIELD, true },
	{ "__get_dynamic_array_len", TD_OP_LENGTH, true },
	{ "__get_rel_dynamic_array_len", TD_OP_LENGTH, true },
	{ "__get_bitmask", TD_OP_BITMASK, true },
	{ "__get_rel_bitmask", TD_OP_BITMASK, true },
	{ "__get_cpumask", TD_OP_BITMASK, true },
	{ "__get_rel_cpumask", TD_OP_BITMASK, true },
	{ "__print_flags", TD_OP_FLAGS },
	{ "__print_flags_u64", TD_OP_FLAGS, .size = 8 },
	{ "__print_symbolic", TD_OP_SYMBOLIC },
	{ "__print_symbolic_u64", TD_OP_SYMBOLIC, .size = 8 },
	{ "__print_hex", TD_OP_HEX },
	{ "__print_hex_str", TD_OP_HEX_STRING },
	{ "__print_array", TD_OP_ARRAY },
	{ "__builtin_expect", TD_OP_CAST },
	{ "__builtin_constant_p", TD_OP_CONSTANT },
	{ "__builtin_bswap16", TD_OP_SWAP, .size = 2 },
	{ "__builtin_bswap32", TD_OP_SWAP, .size = 4 },
	{ "__builtin_bswap64", TD_OP_SWAP, .size = 8 },
	{ "__fswab16", TD_OP_SWAP, .size = 2 },
	{ "__fswab32", TD_OP_SWAP, .size = 4 },
	{ "__fswab64", TD_OP_SWAP, .size = 8 },
};

static struct td_node *parse_expression(struct parser *p);
static struct td_node *parse_unary(struct parser *p);

static void *allocate(struct parser *p, size_t size)
{
	if (p->error || p->format->allocations.count >= MAX_NODES)
		return NULL;
	void *memory = calloc(1, size);
	p->error = memory ? td_vec_push(&p->format->allocations, memory) : td_error_no_memory();
	if (!p->error)
		return memory;
	free(memory);
	return NULL;
}

// Works out at once what does not depend on the record: tables of flags are long.
static struct td_node *make(struct parser *p, struct td_node model)
{
	bool is_constant = model.operands && model.op != TD_OP_LIST && model.op < TD_OP_FLAGS;
	for (const struct td_node *operand = model.operands; operand; operand = operand->next) {
		model.height = TD_MAX(model.height, operand->height + 1);
		is_constant &= operand->op == TD_OP_CONSTANT;
	}
	if (is_constant)
		model = (struct td_node){ .value = td_evaluate(
						  &(struct td_print_scope){ p->origin }, &model) };
	struct td_node *node = model.height < MAX_NESTING ? allocate(p, sizeof(*node)) : NULL;
	if (node)
		*node = model;
	return node;
}

static struct td_node *make_constant(struct parser *p, struct td_value value)
{
	return make(p, (struct td_node){ .value = value });
}

static struct td_node *make_int(struct parser *p, int number)
{
	return make_constant(p, td_value_number((uint64_t)number, (struct td_c_type){ 4, true }));
}

static struct td_node *make_binary(struct parser *p, enum td_operator op, struct td_node *left,
				   struct td_node *right)
{
	if (!left || !right)
		return NULL;
	left->next = right;
	return make(p, (struct td_node){ .op = op, .operands = left });
}

static struct td_node *closed_by(struct parser *p, const char *sign, struct td_node *node)
{
	return node && td_token_take(&p->at, sign) ? node : NULL;
}

static struct td_node *parse_list(struct parser *p)
{
	struct td_node *first = parse_expression(p), *last = first;
	while (last && td_token_take(&p->at, ",") && td_token_peek(&p->at) != '}')
		last = last->next = parse_expression(p);
	return last ? first : NULL;
}

static struct td_node *parse_string(struct parser *p)
{
	TD_AUTO_WRITER struct td_writer text = { 0 };
	if (p->error || !td_token_string(&p->at, &text))
		return NULL;
	p->error = td_writer_finish(&text);
	uint8_t *copy = allocate(p, text.size + 1);
	if (!copy)
		return NULL;
	memcpy(copy, text.data, text.size);
	return make_constant(p, (struct td_value){ .kind = TD_VALUE_BYTES,
						   .type = { 1 },
						   .bytes = { copy, text.size + 1 } });
}

static struct td_node *parse_field(struct parser *p)
{
	struct td_word name;
	if (!td_token_word(&p->at, &name))
		return NULL;
	const struct td_format_field *field = td_format_fields_find(p->fields, name.text);
	return field ? make(p, (struct td_node){ .op = TD_OP_FIELD, .field = field }) : NULL;
}

static struct td_node *parse_call(struct parser *p, const char *name)
{
	struct td_value type;
	if (!strcmp(name, "sizeof")) {
		if (!td_token_type(&p->at, p->origin, &type) || !type.type.size)
			return NULL;
		return make_int(p, type.kind == TD_VALUE_BYTES ? p->origin->long_size :
								 type.type.size);
	}
	for (const struct function *f = functions; f < functions + TD_COUNT(functions); f++) {
		if (strcmp(name, f->name) != 0)
			continue;
		struct td_node *operands =
			closed_by(p, ")", f->takes_field ? parse_field(p) : parse_list(p));
		if (!operands || f->op == TD_OP_FIELD)
			return operands;
		if (f->op == TD_OP_CONSTANT)
			return make_int(p, operands->op == TD_OP_CONSTANT);
		return make(p, (struct td_node){ .op = f->op,
						 .operands = operands,
						 .value.type.size = f->size });
	}
	return NULL;
}

static struct td_node *parse_name(struct parser *p)
{
	struct td_word name;
	if (!td_token_word(&p->at, &name))
		return NULL;
	if (!strcmp(name.text, "REC"))
		return td_token_take(&p->at, "->") ? parse_field(p) : NULL;
	if (td_token_take(&p->at, "("))
		return parse_call(p, name.text);
	if (!strcmp(name.text, "true") || !strcmp(name.text, "false"))
		return make_int(p, name.text[0] == 't');
	uint64_t number;
	if (!p->origin->find_variable(p->origin->context, name.text, &number))
		return make_constant(p, (struct td_value){ .kind = TD_VALUE_UNKNOWN });
	return make_constant(p,
			     td_value_number(number, (struct td_c_type){ p->origin->long_size }));
}

static struct td_node *parse_primary(struct parser *p)
{
	struct td_value number;
	if (td_token_number(&p->at, p->origin, &number))
		return make_constant(p, number);
	if (td_token_peek(&p->at) == '"')
		return parse_string(p);
	if (!td_token_take(&p->at, "{"))
		return parse_name(p);
	if (td_token_take(&p->at, "}"))
		return make(p, (struct td_node){ .op = TD_OP_LIST });
	struct td_node *items = closed_by(p, "}", parse_list(p));
	return items ? make(p, (struct td_node){ .op = TD_OP_LIST, .operands = items }) : NULL;
}

static struct td_node *parse_subscripts(struct parser *p, struct td_node *node)
{
	while (node && td_token_take(&p->at, "["))
		node = make_binary(p, TD_OP_ITEM, node, closed_by(p, "]", parse_expression(p)));
	return node;
}

static struct td_node *parse_parenthesis(struct parser *p)
{
	if (td_token_take(&p->at, "REC)->"))
		return parse_subscripts(p, parse_field(p));
	struct td_node cast = { .op = TD_OP_CAST };
	if (!td_token_type(&p->at, p->origin, &cast.value))
		return parse_subscripts(p, closed_by(p, ")", parse_expression(p)));
	cast.operands = parse_unary(p);
	return cast.operands ? make(p, cast) : NULL;
}

static struct td_node *parse_address(struct parser *p)
{
	struct td_node *node = parse_unary(p);
	if (!node || node->op != TD_OP_FIELD)
		return NULL;
	node->op = TD_OP_ADDRESS;
	return node;
}

static struct td_node *parse_prefixed(struct parser *p)
{
	if (td_token_take(&p->at, "("))
		return parse_parenthesis(p);
	if (td_token_take(&p->at, "-"))
		return make_binary(p, TD_OP_SUBTRACT, make_int(p, 0), parse_unary(p));
	if (td_token_take(&p->at, "~"))
		return make_binary(p, TD_OP_BIT_XOR, make_int(p, -1), parse_unary(p));
	if (td_token_take(&p->at, "!"))
		return make_binary(p, TD_OP_EQUAL, make_int(p, 0), parse_unary(p));
	if (td_token_take(&p->at, "&"))
		return parse_address(p);
	if (td_token_take(&p->at, "*"))
		return make_binary(p, TD_OP_ITEM, parse_unary(p), make_int(p, 0));
	return parse_subscripts(p, parse_primary(p));
}

static struct td_node *nested(struct parser *p, struct td_node *(*parse)(struct parser *p))
{
	struct td_node *node = ++p->nesting < MAX_NESTING ? parse(p) : NULL;
	p->nesting--;
	return node;
}

static struct td_node *parse_unary(struct parser *p)
{
	return nested(p, parse_prefixed);
}

static const struct binary *peek_binary(struct parser *p)
{
	td_token_peek(&p->at);
	for (size_t i = 0; i < TD_COUNT(binaries); i++)
		if (td_starts_with(p->at, binaries[i].sign))
			return &binaries[i];
	return NULL;
}

static struct td_node *parse_binary(struct parser *p, unsigned above)
{
	struct td_node *left = parse_unary(p);
	const struct binary *binary;
	while (left && (binary = peek_binary(p)) && binary->precedence > above) {
		p->at += strlen(binary->sign);
		left = make_binary(p, binary->op, left, parse_binary(p, binary->precedence));
	}
	return left;
}

// The operands of `a ?: b` are just those two.
static struct td_node *parse_choice(struct parser *p)
{
	struct td_node *condition = parse_binary(p, 0), *last = condition;
	if (!condition || !td_token_take(&p->at, "?"))
		return condition;
	if (!td_token_take(&p->at, ":"))
		last = last->next = closed_by(p, ":", parse_expression(p));
	if (last)
		last = last->next = parse_expression(p);
	return last ? make(p, (struct td_node){ .op = TD_OP_CHOICE, .operands = condition }) : NULL;
}

static struct td_node *parse_expression(struct parser *p)
{
	return nested(p, parse_choice);
}

struct td_error *td_print_format_parse(const char *text, const struct td_format_fields *fields,
				       const struct td_origin *origin, struct td_print_format *ret)
{
	struct td_print_format format = { 0 };
	struct parser p = { .at = text, .fields = fields, .origin = origin, .format = &format };
	format.nodes = parse_list(&p);
	if (p.error || !format.nodes || td_token_peek(&p.at))
		td_print_format_deinit(&format);
	*ret = format;
	return p.error;
}

void td_print_format_deinit(struct td_print_format *format)
{
	td_vec_each (memory, &format->allocations)
		free(*memory);
	td_vec_free(&format->allocations);
	format->nodes = NULL;
}
