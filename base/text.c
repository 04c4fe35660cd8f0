#include "base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

bool td_text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

bool td_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool td_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);
	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

bool td_ends_with_part(const char *text, const char *tail, char separator)
{
	size_t length = strlen(text), tail_length = strlen(tail);
	return td_ends_with(text, tail) &&
	       (length == tail_length || text[length - tail_length - 1] == separator);
}

const char *td_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

size_t td_utf8_length(const char *text)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;
	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	uint32_t point = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = point >= 0xd800 && point <= 0xdfff;
	return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

bool td_is_utf8(const char *text)
{
	for (size_t length = 1; *text && length; text += length)
		length = td_utf8_length(text);
	return !*text;
}

char *td_trimmed(const char *text)
{
	static const char spaces[] = " \t\r\n";
	text += strspn(text, spaces);
	size_t length = strlen(text);
	while (length && strchr(spaces, text[length - 1]))
		length--;
	return strndup(text, length);
}

char *td_shortened(const char *text, size_t max_bytes)
{
	size_t length = strnlen(text, max_bytes);
	if (!text[length])
		return strdup(text);
	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	return td_format("%.*s" TD_ELLIPSIS, (int)length, text);
}

char *td_format(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text;
	int length = vasprintf(&text, format, args);
	va_end(args);
	return length < 0 ? NULL : text;
}
