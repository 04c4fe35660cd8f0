#include "store/catalog/cell.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/number.h"

#define ESCAPE_DIGITS 4

static bool require(struct td_cell *in, bool condition)
{
	if (!condition) {
		in->at = "";
		in->is_damaged = true;
	}
	return condition;
}

bool td_cell_ok(struct td_cell *in, struct td_error *err)
{
	if (in->error)
		td_error_free(err);
	else
		in->error = err;
	return require(in, !in->error);
}

bool td_cell_take(struct td_cell *in, const char *literal)
{
	size_t length = strlen(literal);
	bool is_next = !strncmp(in->at, literal, length);
	if (is_next)
		in->at += length;
	return is_next;
}

bool td_cell_key(struct td_cell *in, const char *key)
{
	const char *start = in->at;
	bool is_next = td_cell_take(in, "\"") && td_cell_take(in, key) && td_cell_take(in, "\":");
	if (!is_next)
		in->at = start;
	return is_next;
}

bool td_cell_expect(struct td_cell *in, const char *literal)
{
	return require(in, td_cell_take(in, literal));
}

// The writer never escapes what lies past U+FFFF, so there are no surrogates.
static char *put_utf8(char *to, unsigned code)
{
	if (code >= 0x800)
		*to++ = (char)(0xe0 | code >> 12);
	if (code >= 0x80)
		*to++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
	*to++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
	return to;
}

// In place, since no escape is shorter than what it stands for. None ends the text.
static bool unescape(char *text)
{
	static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
	char *to = text;
	for (const char *from = text; *from;) {
		if (*from != '\\') {
			*to++ = *from++;
			continue;
		}
		const char *letter = strchr(letters, from[1]);
		bool is_code = from[1] == 'u';
		from += 2;
		if (letter) {
			*to++ = meanings[letter - letters];
			continue;
		}
		char digits[ESCAPE_DIGITS + 1] = "";
		uint64_t code = 0;
		if (!is_code || strnlen(from, ESCAPE_DIGITS) < ESCAPE_DIGITS ||
		    !td_parse_u64(memcpy(digits, from, ESCAPE_DIGITS), 16, &code) || !code)
			return false;
		from += ESCAPE_DIGITS;
		to = put_utf8(to, (unsigned)code);
	}
	*to = 0;
	return true;
}

char *td_cell_string(struct td_cell *in)
{
	if (!td_cell_expect(in, "\""))
		return NULL;
	const char *start = in->at;
	bool has_escapes = false;
	for (; *(in->at += strcspn(in->at, "\"\\")) == '\\' && in->at[1]; in->at += 2)
		has_escapes = true;
	size_t length = (size_t)(in->at - start);
	if (!td_cell_expect(in, "\""))
		return NULL;
	TD_AUTO_FREE char *text = strndup(start, length);
	if (!text)
		td_cell_ok(in, td_error_no_memory());
	return text && require(in, !has_escapes || unescape(text)) ? TD_TAKE(text) : NULL;
}

uint64_t td_cell_number(struct td_cell *in, uint64_t max)
{
	char digits[sizeof("18446744073709551615")] = "";
	size_t length = strspn(in->at, "0123456789");
	uint64_t value = 0;
	if (!require(in, length < sizeof(digits) &&
				 td_parse_u64(memcpy(digits, in->at, length), 10, &value) &&
				 value <= max))
		return 0;
	in->at += length;
	return value;
}

int td_cell_int(struct td_cell *in)
{
	if (td_cell_take(in, "-"))
		return (int)-(int64_t)td_cell_number(in, (uint64_t)INT_MAX + 1);
	return (int)td_cell_number(in, INT_MAX);
}

bool td_cell_bool(struct td_cell *in)
{
	return !td_cell_take(in, "false") && td_cell_expect(in, "true");
}
