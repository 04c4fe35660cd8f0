#include "store/catalog/postgres/text.h"

#include "base/text.h"

// In UTF-8, U+10FE80 to U+10FEFF are these, then 0xba or 0xbb, and one more byte.
#define PREFIX "\xf4\x8f"

static bool stands_for_byte(const char *text)
{
	return text[0] == PREFIX[0] && text[1] == PREFIX[1] && ((uint8_t)text[2] | 1) == 0xbb &&
	       text[3];
}

void td_pg_write_text(struct td_writer *out, const char *text)
{
	while (*text) {
		size_t length = stands_for_byte(text) ? 0 : td_utf8_length(text);
		if (length) {
			td_write(out, text, length);
			text += length;
			continue;
		}
		uint8_t byte = (uint8_t)*text++;
		td_write_text(out, PREFIX);
		td_write_char(out, (char)(0xb8 | byte >> 6));
		td_write_char(out, (char)(0x80 | (byte & 0x3f)));
	}
}

void td_pg_restore_text(char *text)
{
	char *to = strstr(text, PREFIX);
	if (!to)
		return;
	for (const char *from = to; *from;) {
		if (stands_for_byte(from)) {
			*to++ = (char)((from[2] & 3) << 6 | (from[3] & 0x3f));
			from += 4;
		} else {
			*to++ = *from++;
		}
	}
	*to = '\0';
}
