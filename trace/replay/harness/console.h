// The command's output as lines, without colours, from which failures take their messages.
#pragma once

#include "trace/replay/output.h"

struct td_console_line {
	const char *text;
	size_t piece;  // the one that has its first byte
	bool is_taken; // as a message
};

// All zeroes is an empty one.
struct td_console {
	struct td_command_output output; // its text is cut up
	TD_VEC(struct td_console_line) lines;
};

// Empty for a trace without output. Call td_console_deinit() even after a failure.
TD_MUST_USE struct td_error *td_console_read(struct td_trace *trace, struct td_console *console);
void td_console_deinit(struct td_console *console);

// The first line from `from` on that matches and is not taken, or else the count of lines.
size_t td_console_find(const struct td_console *console, size_t from, const char *patterns);

// Takes a line, and up to `more` after it that belong to it. The caller frees the text.
TD_MUST_USE struct td_error *td_console_take(struct td_console *console, size_t line, unsigned more,
					     char **ret);

// Whether a text has FILE:LINE or FILE(LINE), where FILE is the base name of `path`.
bool td_text_names_place(const char *text, const char *path, uint32_t line);
