// Output for people. Text from a server or a trace is never trusted with the terminal.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/json_get.h"

// Prints one line, and adds the newline. A control character becomes '?', and a space breaks what
// a CI service would take for a command.
TD_PRINTF(2) void td_print(FILE *out, const char *format, ...);

// From now on, lines for standard error wait in memory. They are lost unless they are released.
void td_print_hold(void);
void td_print_release(void);
bool td_print_is_held(void);

// From now on the stream `stderr` appends to this file, or to none if that cannot be opened.
// Descriptor 2 stays as it is. The file has a shared lock until we and our forks have ended.
void td_print_divert(const char *path);
bool td_print_is_diverted(void);

// To standard error, with a line for each fault.
void td_print_error(const struct td_error *err);

// Prints an error and frees it. Returns whether there was none.
bool td_succeeded(struct td_error *err);

// Both go to standard error. `reply` is a trace, or anything else with an array "warnings".
void td_print_warning(const char *code, const char *detail);
void td_print_warnings(struct json_object *reply);

// On one line of standard output.
void td_print_json(struct json_object *value);

struct td_count_text {
	char text[28];
};

// The member `key` as "1,234,567", or "-" if it is not a number.
struct td_count_text td_format_count(struct json_object *object, const char *key);
