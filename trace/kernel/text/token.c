#include "trace/kernel/text/token.h"

#include <ctype.h>

#include "base/text.h"

// On every 64-bit kernel, unless a debugging option adds to it.
#define USUAL_PAGE_STRUCT_SIZE 64

char td_token_peek(const char **at)
{
	*at += strspn(*at, " \t\n");
	return **at;
}

bool td_token_take(const char **at, const char *punctuation)
{
	if (td_token_peek(at) != punctuation[0] || !td_starts_with(*at, punctuation))
		return false;
	*at += strlen(punctuation);
	return true;
}

bool td_token_word(const char **at, struct td_word *ret)
{
	if (isdigit((unsigned char)td_token_peek(at)))
		return false;
	size_t length = 0;
	while (length < sizeof(ret->text) &&
	       (isalnum((unsigned char)(*at)[length]) || (*at)[length] == '_'))
		length++;
	if (!length || length == sizeof(ret->text))
		return false;
	memcpy(ret->text, *at, length);
	ret->text[length] = 0;
	*at += length;
	return true;
}

// `*at` is not at the end.
static char take_character(const char **at)
{
	char c = *(*at)++;
	if (c != '\\' || !**at)
		return c;
	c = *(*at)++;
	return (char)(c == 'n' ? '\n' : c == 't' ? '\t' : c == '0' ? 0 : c);
}

void td_write_unescaped(struct td_writer *out, const char *text)
{
	while (*text)
		td_write_char(out, take_character(&text));
}

bool td_token_string(const char **at, struct td_writer *out)
{
	if (td_token_peek(at) != '"')
		return false;
	while (td_token_take(at, "\"")) {
		while (**at && **at != '"')
			td_write_char(out, take_character(at));
		if (!td_token_take(at, "\""))
			return false;
	}
	return true;
}

bool td_token_number(const char **at, const struct td_origin *origin, struct td_value *ret)
{
	struct td_c_type type = { 4, true };
	if (td_token_peek(at) == '\'' && (*at)[1]) {
		++*at;
		*ret = td_value_number((uint8_t)take_character(at), type);
		return td_token_take(at, "'");
	}
	if (!isdigit((unsigned char)**at))
		return false;
	bool is_decimal = **at != '0';
	char *end;
	uint64_t number = strtoull(*at, &end, 0);
	for (unsigned longs = 0; *end && strchr("uUlL", *end); end++) {
		if (tolower(*end) == 'u')
			type.is_signed = false;
		else
			type.size = longs++ ? 8 : origin->long_size;
	}
	if (number > (is_decimal && type.is_signed ? INT32_MAX : UINT32_MAX))
		type.size = 8;
	if (td_value_number(number, type).number != number || number > INT64_MAX)
		type.is_signed = false;
	*at = end;
	*ret = td_value_number(number, type);
	return true;
}

// u8, __s16, __be32, uint64_t and their like.
static bool is_sized_type(const char *word, struct td_c_type *type)
{
	static const char *const prefixes[] = { "uint", "int", "u", "s", "le", "be" };
	word += strspn(word, "_");
	for (size_t i = 0; i < TD_COUNT(prefixes); i++) {
		if (!td_starts_with(word, prefixes[i]))
			continue;
		char *end;
		unsigned long bits = strtoul(word + strlen(prefixes[i]), &end, 10);
		if ((bits != 8 && bits != 16 && bits != 32 && bits != 64) ||
		    (*end && strcmp(end, "_t") != 0))
			return false;
		*type = (struct td_c_type){ (uint8_t)(bits / 8), *word == 'i' || *word == 's' };
		return true;
	}
	return false;
}

// Returns whether the word can only be part of a type.
static bool add_to_type(const char *word, uint8_t long_size, struct td_c_type *type)
{
	if (!strcmp(word, "unsigned") || !strcmp(word, "signed"))
		*type = (struct td_c_type){ type->size ?: 4, *word == 's' };
	else if (!strcmp(word, "char") || !strcmp(word, "void"))
		type->size = 1;
	else if (!strcmp(word, "short"))
		type->size = 2;
	else if (!strcmp(word, "int"))
		type->size = type->size ?: 4;
	else if (!strcmp(word, "long") || !strcmp(word, "ssize_t"))
		type->size = long_size;
	else if (!strcmp(word, "size_t") || !strcmp(word, "uintptr_t"))
		*type = (struct td_c_type){ long_size, false };
	else
		return is_sized_type(word, type) || td_ends_with(word, "_t") ||
		       !strcmp(word, "bool");
	return true;
}

static uint32_t page_struct_size(const struct td_origin *origin)
{
	uint64_t size = USUAL_PAGE_STRUCT_SIZE;
	origin->find_variable(origin->context, "sizeof_struct_page", &size);
	return (uint32_t)size;
}

uint8_t td_type_size(const char *text, uint8_t long_size)
{
	struct td_c_type type = { 0 };
	struct td_word word;
	for (unsigned longs = 0; td_token_word(&text, &word);) {
		add_to_type(word.text, long_size, &type);
		if (!strcmp(word.text, "long") && longs++)
			type.size = 8;
	}
	return td_token_take(&text, "*") ? long_size : type.size;
}

bool td_token_type(const char **at, const struct td_origin *origin, struct td_value *ret)
{
	const char *next = *at;
	struct td_c_type type = { 0, true };
	struct td_word word;
	unsigned words = 0, longs = 0, stars = 0;
	bool is_certain = false;
	for (; td_token_word(&next, &word); words++) {
		is_certain |= add_to_type(word.text, origin->long_size, &type);
		if (!strcmp(word.text, "long") && longs++)
			type.size = 8;
	}
	while (td_token_take(&next, "*"))
		stars++;
	if (!words || !td_token_take(&next, ")"))
		return false;
	// A lone name in parentheses is a type if an operand follows.
	char after = td_token_peek(&next);
	if (!is_certain && words == 1 && !stars && !isalnum((unsigned char)after) && after != '(' &&
	    after != '_')
		return false;

	*ret = (struct td_value){ .kind = stars ? TD_VALUE_BYTES : TD_VALUE_NUMBER, .type = type };
	if (stars > 1)
		ret->type = (struct td_c_type){ origin->long_size, false };
	if (stars)
		ret->item_size = ret->type.size				?:
					 strcmp(word.text, "page") != 0 ? 0 :
									  page_struct_size(origin);
	*at = next;
	return true;
}
