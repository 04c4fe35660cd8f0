// Paths and threads' names are any bytes, but PostgreSQL takes only UTF-8. So a byte B that is not
// part of a character is stored as the private character U+10FE00 + B, and those characters
// themselves as their four bytes. All other text is stored as it is.
#pragma once

#include "base/writer.h"

void td_pg_write_text(struct td_writer *out, const char *text);
// Undoes that, in place.
void td_pg_restore_text(char *text);
