// Small operations on NUL-terminated strings.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/macros.h"

// Either may be NULL, which equals only NULL.
bool td_text_equal(const char *a, const char *b);
bool td_starts_with(const char *text, const char *prefix);
bool td_ends_with(const char *text, const char *suffix);
// As td_ends_with(), if `tail` is all of `text` or follows a `separator`.
bool td_ends_with_part(const char *text, const char *tail, char separator);

// What follows the last slash.
const char *td_base_name(const char *path);

// The bytes in the UTF-8 character at `text`, or 0 if it is malformed.
size_t td_utf8_length(const char *text);
bool td_is_utf8(const char *text);

// A copy without the white space at either end, or NULL without memory.
TD_MUST_USE char *td_trimmed(const char *text);

// A copy, or NULL without memory. A text of more than `max_bytes` is cut between two characters,
// and TD_ELLIPSIS follows.
#define TD_ELLIPSIS "\u2026"
TD_MUST_USE char *td_shortened(const char *text, size_t max_bytes);

// A new string, or NULL without memory.
TD_MUST_USE TD_PRINTF(1) char *td_format(const char *format, ...);
