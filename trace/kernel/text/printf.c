#include "trace/kernel/text/printf.h"

#include <ctype.h>

#include "base/text.h"

// One conversion, such as "%-8.3lx".
struct conversion {
	bool is_left, has_zeroes, is_alternate;
	char sign;	      // '+', ' ' or 0
	int width, precision; // or -1
	uint8_t size;
	char letter;
	char extension[8]; // of %p
};

struct arguments {
	const struct td_print_scope *scope; // its record holds them if they are packed
	bool are_packed;
	size_t offset;
	const struct td_node *next;
};

static struct td_value unpack_number(struct arguments *args, uint8_t size)
{
	struct td_bytes packed = args->scope->record;
	size_t alignment = TD_MIN(size, 4);
	size_t offset = (args->offset + alignment - 1) / alignment * alignment;
	args->offset = offset + size;
	if (args->offset > packed.size)
		return (struct td_value){ 0 };
	return td_value_number(td_read_number(args->scope->origin, packed.data + offset, size),
			       (struct td_c_type){ size });
}

static struct td_value unpack_string(struct arguments *args)
{
	struct td_bytes packed = args->scope->record;
	if (args->offset >= packed.size)
		return (struct td_value){ 0 };
	struct td_bytes rest = { packed.data + args->offset, packed.size - args->offset };
	args->offset += td_string_in(rest).size + 1;
	return (struct td_value){ .kind = TD_VALUE_BYTES, .bytes = rest };
}

// `size` is 0 for a string.
static struct td_value take(struct arguments *args, uint8_t size)
{
	if (args->are_packed)
		return size ? unpack_number(args, size) : unpack_string(args);
	const struct td_node *node = args->next;
	args->next = node ? node->next : NULL;
	return td_evaluate(args->scope, node);
}

// A width or a precision. Leaves `*ret` alone if there is none.
static bool parse_count(const char **at, struct arguments *args, int *ret)
{
	long count;
	if (**at == '*') {
		++*at;
		struct td_value value = take(args, 4);
		if (value.kind != TD_VALUE_NUMBER)
			return false;
		count = (int32_t)value.number;
	} else if (isdigit((unsigned char)**at)) {
		count = strtol(*at, (char **)at, 10);
	} else {
		return true;
	}
	*ret = (int)TD_MAX(TD_MIN(count, TD_MAX_EVENT_TEXT), -TD_MAX_EVENT_TEXT);
	return true;
}

static uint8_t parse_size(const char **at, uint8_t long_size)
{
	char letter = **at;
	if (!letter || !strchr("hlLzZt", letter))
		return 4;
	bool is_doubled = (*at)[1] == letter;
	*at += 1 + is_doubled;
	if (letter == 'h')
		return is_doubled ? 1 : 2;
	return is_doubled || letter == 'L' ? 8 : long_size;
}

static bool parse_conversion(const char **at, struct arguments *args, struct conversion *c)
{
	*c = (struct conversion){ .width = INT32_MIN, .precision = -1 };
	for (; **at && strchr("-0#+ ", **at); ++*at) {
		c->is_left |= **at == '-';
		c->has_zeroes |= **at == '0';
		c->is_alternate |= **at == '#';
		if (**at == '+' || (**at == ' ' && !c->sign))
			c->sign = **at;
	}
	if (!parse_count(at, args, &c->width))
		return false;
	c->is_left |= c->width < 0 && c->width != INT32_MIN;
	c->width = c->width == INT32_MIN ? -1 : abs(c->width);
	if (**at == '.') {
		++*at;
		if (!parse_count(at, args, &c->precision))
			return false;
	}
	c->size = parse_size(at, args->scope->origin->long_size);
	c->letter = **at;
	if (!c->letter)
		return false;
	++*at;
	for (size_t i = 0; c->letter == 'p' && isalnum((unsigned char)**at); ++*at)
		if (i + 1 < sizeof(c->extension))
			c->extension[i++] = **at;
	return true;
}

static void repeat(struct td_writer *out, char c, int count)
{
	while (count-- > 0)
		td_write_char(out, c);
}

// Unlike C's, it gives "0x0" for a zero in "%#x", and pads with zeroes despite a precision.
static void write_integer(struct td_writer *out, const struct conversion *c, uint64_t number)
{
	bool is_signed = c->letter == 'd' || c->letter == 'i';
	number = td_value_number(number, (struct td_c_type){ c->size, is_signed }).number;
	char prefix[3] = { 0 }, digits[24];
	if (is_signed && (int64_t)number < 0) {
		prefix[0] = '-';
		number = -number;
	} else if (is_signed) {
		prefix[0] = c->sign;
	} else if (c->is_alternate && tolower(c->letter) == 'x') {
		prefix[0] = '0';
		prefix[1] = c->letter;
	} else if (c->is_alternate && c->letter == 'o' && number) {
		prefix[0] = '0';
	}
	unsigned base = c->letter == 'o' ? 8 : tolower(c->letter) == 'x' ? 16 : 10;
	const char *alphabet = c->letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
	int length = 0;
	do
		digits[length++] = alphabet[number % base];
	while (number /= base);

	int padding = c->width - (int)strlen(prefix) - TD_MAX(length, c->precision);
	repeat(out, ' ', c->is_left || c->has_zeroes ? 0 : padding);
	td_write_text(out, prefix);
	repeat(out, '0', !c->is_left && c->has_zeroes ? padding : 0);
	repeat(out, '0', c->precision - length);
	while (length)
		td_write_char(out, digits[--length]);
	repeat(out, ' ', c->is_left ? padding : 0);
}

// Cuts and pads what was written since `start`.
static void fit(struct td_writer *out, const struct conversion *c, size_t start)
{
	if (c->precision >= 0 && !out->error)
		out->size = TD_MIN(out->size, start + (size_t)c->precision);
	size_t length = out->size - start;
	if (c->width <= 0 || (size_t)c->width <= length)
		return;
	size_t padding = (size_t)c->width - length;
	repeat(out, ' ', (int)padding);
	if (!c->is_left && !out->error) {
		memmove(out->data + start + padding, out->data + start, length);
		memset(out->data + start, ' ', padding);
	}
}

static bool write_string(struct td_writer *out, const struct td_print_scope *scope,
			 struct td_value value)
{
	switch (value.kind) {
	case TD_VALUE_BYTES:
		td_write(out, value.bytes.data, td_string_in(value.bytes).size);
		return true;
	case TD_VALUE_NUMBER:
		td_write_constant_string(out, scope->origin, value.number);
		return true;
	case TD_VALUE_HELPER:
		return td_run_helper(scope, value.helper, out);
	default:
		return false;
	}
}

static void write_address(struct td_writer *out, const struct td_origin *origin,
			  struct conversion c, uint64_t address)
{
	char style = c.extension[0];
	if (style && strchr("SsFfB", style)) {
		size_t start = out->size;
		td_write_symbol(out, origin, address,
				TD_SYMBOL_MODULE | (isupper(style) ? TD_SYMBOL_OFFSET : 0) |
					(style == 'B' ? TD_SYMBOL_RETURN : 0));
		fit(out, &c, start);
		return;
	}
	c.letter = 'x';
	c.size = origin->long_size;
	if (c.width < 0) {
		c.width = 2 * c.size;
		c.has_zeroes = true;
	}
	write_integer(out, &c, address);
}

static bool write_pointer(struct td_writer *out, struct arguments *args, const struct conversion *c)
{
	const struct td_origin *origin = args->scope->origin;
	// trace_printk() prints at once whatever has to be read through the pointer.
	if (args->are_packed && !strchr("SsFfxKe", c->extension[0]))
		return write_string(out, args->scope, take(args, 0));

	struct td_value value = take(args, origin->long_size);
	size_t start = out->size;
	if (value.kind == TD_VALUE_NUMBER) {
		write_address(out, origin, *c,
			      td_value_number(value.number, (struct td_c_type){ origin->long_size })
				      .number);
	} else if (value.kind == TD_VALUE_UNKNOWN) {
		td_write_char(out, '?');
	} else if (value.kind != TD_VALUE_BYTES ||
		   !td_write_pointee(out, origin, c->extension, c->width, value.bytes)) {
		return false;
	} else if (!strchr("hb", c->extension[0])) {
		fit(out, c, start);
	}
	return true;
}

// A probe's format shows its place as a number, but the kernel prints the symbol.
static unsigned probe_style(const struct td_node *node)
{
	const char *name = node && node->op == TD_OP_FIELD ? node->field->name : "";
	if (!td_starts_with(name, "__probe_"))
		return 0;
	if (td_ends_with(name, "_ip"))
		return TD_SYMBOL_OFFSET | TD_SYMBOL_MODULE;
	return td_ends_with(name, "_func") ? TD_SYMBOL_MODULE : 0;
}

static bool convert(struct td_writer *out, struct arguments *args, const struct conversion *c)
{
	size_t start = out->size;
	if (c->letter == '%') {
		td_write_char(out, '%');
		return true;
	}
	if (c->letter == 'p')
		return write_pointer(out, args, c);
	if (c->letter == 's') {
		bool is_written = write_string(out, args->scope, take(args, 0));
		fit(out, c, start);
		return is_written;
	}
	unsigned style = probe_style(args->next);
	struct td_value value = take(args, c->letter == 'c' ? 1 : c->size);
	if (value.kind != TD_VALUE_NUMBER || !strchr("cdiuxXo", c->letter))
		return false;
	if (style) {
		td_write_symbol(out, args->scope->origin, value.number, style);
	} else if (c->letter == 'c') {
		td_write_char(out, (char)value.number);
		fit(out, c, start);
	} else {
		write_integer(out, c, value.number);
	}
	return true;
}

static bool print(struct td_writer *out, const char *format, struct arguments *args)
{
	while (*format && out->size < TD_MAX_EVENT_TEXT) {
		size_t plain = strcspn(format, "%");
		td_write(out, format, plain);
		format += plain;
		if (!*format)
			break;
		format++;
		struct conversion c;
		if (!parse_conversion(&format, args, &c) || !convert(out, args, &c))
			return false;
	}
	return true;
}

bool td_printf_nodes(struct td_writer *out, const struct td_print_scope *scope,
		     const struct td_node *nodes)
{
	if (!nodes || nodes->op != TD_OP_CONSTANT || nodes->value.kind != TD_VALUE_BYTES)
		return false;
	return print(out, (const char *)nodes->value.bytes.data,
		     &(struct arguments){ .scope = scope, .next = nodes->next });
}

bool td_printf_packed(struct td_writer *out, const struct td_origin *origin, const char *format,
		      struct td_bytes arguments)
{
	struct td_print_scope scope = { origin, arguments };
	return print(out, format, &(struct arguments){ .scope = &scope, .are_packed = true });
}
