// The words of C that print formats use. Each function skips white space, and if it finds what it
// is after, moves `*at` past it.
#pragma once

#include "base/writer.h"
#include "trace/kernel/text/value.h"

struct td_word {
	char text[96];
};

// The next character, which it leaves in place.
char td_token_peek(const char **at);
bool td_token_take(const char **at, const char *punctuation);
bool td_token_word(const char **at, struct td_word *ret);
// An integer or a character.
bool td_token_number(const char **at, const struct td_origin *origin, struct td_value *ret);
// Adjacent strings count as one.
bool td_token_string(const char **at, struct td_writer *out);
// A type's name and the ')' after it. Gives the `value` of a TD_OP_CAST.
bool td_token_type(const char **at, const struct td_origin *origin, struct td_value *ret);

// Undoes C's escapes.
void td_write_unescaped(struct td_writer *out, const char *text);

// Of an integer or pointer type as C spells it; 0 if its words do not tell.
uint8_t td_type_size(const char *text, uint8_t long_size);
