// The command's output as lines, without colours, from which failures take their messages.
#pragma once

#include "trace/replay/output.h"

struct td_printout_line {
	const char *text;
	size_t piece;  // the one that has its first byte
	bool is_taken; // as a message
};

// All zeroes is an empty one.
struct td_printout {
	struct td_command_output output; // its text is cut up
	TD_VEC(struct td_printout_line) lines;
};

// Empty for a trace without output. Call td_printout_deinit() even after a failure.
TD_MUST_USE struct td_error *td_printout_read(struct td_trace *trace, struct td_printout *printout);
void td_printout_deinit(struct td_printout *printout);

// The first line from `from` on that matches and is not taken, or else the count of lines.
size_t td_printout_find(const struct td_printout *printout, size_t from, const char *patterns);

// Takes a line, and up to `more` after it that belong to it. The caller frees the text.
TD_MUST_USE struct td_error *td_printout_take(struct td_printout *printout, size_t line,
					      unsigned more, char **ret);

// Whether a text has FILE:LINE or FILE(LINE), where FILE is the base name of `path`.
bool td_text_names_place(const char *text, const char *path, uint32_t line);
