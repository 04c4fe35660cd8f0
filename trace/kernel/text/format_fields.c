// A field's line is "\tfield:DECLARATION;\toffset:N;\tsize:N;\tsigned:N;". Old kernels omit the
// last part.
#include "trace/kernel/text/format_fields.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "trace/kernel/text/token.h"

#define FIELDS_TITLE "\nformat:\n"
#define MAX_FIELDS_BYTES (64 << 10)
#define MAX_LINE_BYTES 400
#define MAX_DIGITS 7

#define DIGITS "0123456789"
#define WORD_CHARS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS
// Parentheses come with __attribute__((user)), and dots with names such as graph_ent.func.
#define TYPE_CHARS WORD_CHARS " *()."
#define BOUND_CHARS WORD_CHARS " *()+-/<"

static bool skip(char **at, const char *text)
{
	bool is_there = td_starts_with(*at, text);
	if (is_there)
		*at += strlen(text);
	return is_there;
}

static bool read_number(char **at, const char *label, uint32_t *ret)
{
	if (!skip(at, label))
		return false;
	size_t digits = strspn(*at, DIGITS);
	if (!digits || digits > MAX_DIGITS)
		return false;
	*ret = (uint32_t)strtoul(*at, at, 10);
	return skip(at, ";");
}

static bool read_place(char *at, struct td_format_field *field)
{
	if (!read_number(&at, "\toffset:", &field->offset) ||
	    !read_number(&at, "\tsize:", &field->size))
		return false;
	field->is_signed = !strcmp(at, "\tsigned:1;");
	return field->is_signed || !*at || !strcmp(at, "\tsigned:0;");
}

// The offset of the word that ends `text`, or its length if there is none.
static size_t last_word_offset(const char *text)
{
	size_t offset = strlen(text);
	while (offset && strchr(WORD_CHARS, text[offset - 1]))
		offset--;
	return offset;
}

static bool is_name(const char *text)
{
	return *text && !strchr(DIGITS, *text) && !text[strspn(text, WORD_CHARS)];
}

// "TYPE[] NAME"
static bool read_dynamic(char *at, uint8_t long_size, struct td_format_field *field)
{
	char *type = at, *brackets = at + strspn(at, TYPE_CHARS);
	at = brackets;
	if (!skip(&at, "[] "))
		return false;
	while (brackets > type && brackets[-1] == ' ')
		brackets--;
	*brackets = 0;
	field->type = type;
	field->name = at;
	field->item_size = td_type_size(type, long_size);
	return is_name(field->name);
}

// The bound may be empty, or a macro that the kernel left unexpanded.
static uint32_t fixed_item_size(const struct td_format_field *field, const char *bound,
				uint8_t long_size)
{
	unsigned long count = strtoul(bound + last_word_offset(bound), NULL, 0);
	if (count)
		return (uint32_t)(field->size / count);
	return td_type_size(field->type, long_size);
}

// "TYPE NAME" or "TYPE NAME[BOUND]"
static bool read_fixed(char *at, uint8_t long_size, struct td_format_field *field)
{
	char *type = strsep(&at, "["), *bound = at;
	size_t name_offset = last_word_offset(type);
	if (name_offset < 2 || type[strspn(type, TYPE_CHARS)] || !is_name(type + name_offset))
		return false;
	// No space need follow a star, so the type moves onto the colon before it to get its NUL.
	field->type = memmove(type - 1, type, name_offset);
	type[name_offset - 1] = 0;
	field->name = type + name_offset;
	if (!bound)
		return true;
	char *end = bound + strspn(bound, BOUND_CHARS);
	if (strcmp(end, "]") != 0)
		return false;
	*end = 0;
	field->layout = TD_FIELD_ARRAY;
	field->item_size = fixed_item_size(field, bound, long_size);
	return true;
}

// Cuts the line into the field's strings.
static bool read_field(char *at, uint8_t long_size, struct td_format_field *field)
{
	if (strlen(at) > MAX_LINE_BYTES || !skip(&at, "\tfield:"))
		return false;
	skip(&at, " ");
	char *declaration = strsep(&at, ";");
	if (!at || !read_place(at, field))
		return false;
	if (td_starts_with(declaration, "__data_loc "))
		field->layout = TD_FIELD_DATA_LOC;
	else if (td_starts_with(declaration, "__rel_loc "))
		field->layout = TD_FIELD_REL_LOC;
	// A mask of CPUs is dynamic too, but is declared without brackets.
	if (field->layout != TD_FIELD_SCALAR && strchr(declaration, '['))
		return read_dynamic(declaration, long_size, field);
	return read_fixed(declaration, long_size, field);
}

struct td_error *td_format_fields_parse(const char *format, uint8_t long_size,
					struct td_format_fields **ret)
{
	*ret = NULL;
	const char *start = strstr(format, FIELDS_TITLE);
	if (!start)
		return NULL;
	start += strlen(FIELDS_TITLE);
	size_t size = (size_t)((strstr(start, TD_PRINT_FORMAT_TITLE) ?: strchr(start, 0)) - start);
	if (size > MAX_FIELDS_BYTES)
		return NULL;
	TD_CLEANUP(td_format_fields_freep) struct td_format_fields *fields = NULL;
	TD_TRY_ALLOC(fields, calloc(1, sizeof(*fields) + size + 1));
	char *lines = memcpy(fields->text, start, size);

	// The first empty line ends the common fields.
	bool is_common = true;
	for (char *line; (line = strsep(&lines, "\n"));) {
		struct td_format_field field = { 0 };
		if (!*line)
			is_common = false;
		else if (!read_field(line, long_size, &field))
			return NULL;
		else
			TD_TRY(td_vec_push(is_common ? &fields->common : &fields->own, field));
	}
	if (!is_common)
		*ret = TD_TAKE(fields);
	return NULL;
}

void td_format_fields_free(struct td_format_fields *fields)
{
	if (!fields)
		return;
	td_vec_free(&fields->common);
	td_vec_free(&fields->own);
	free(fields);
}

const struct td_format_field *td_format_fields_find(const struct td_format_fields *fields,
						    const char *name)
{
	if (!fields)
		return NULL;
	td_vec_each (field, &fields->common)
		if (!strcmp(field->name, name))
			return field;
	td_vec_each (field, &fields->own)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}
