// How a source file differs between two runs, by the text that each has stored. Lines count from 1.
#pragma once

#include "trace/replay/source_text.h"
#include "trace/replay/trace.h"

// Lines whose text differs. Where a count is 0, the start is the line that follows the hunk.
struct td_hunk {
	uint32_t here_start, here_count, there_start, there_count;
	bool changes_code; // false if only comments or white space differ
};

struct td_edited_line {
	uint32_t other;	 // the line with the same code in the other run, or 0
	bool has_code;	 // more than comments and white space
	bool is_changed; // its code is new or changed
};

struct td_edited_file {
	const char *file; // as in td_place.file
	const struct td_source_text *text;
	TD_VEC(struct td_edited_line) lines;
};

// All zeroes is an empty one. It borrows from both traces.
struct td_edits {
	// False unless both runs kept the file. Then there are no lines and no hunks.
	bool is_known;
	struct td_edited_file here, there;
	TD_VEC(struct td_hunk) hunks; // in order
	bool changes_code;	      // any of them does
};

// The path in `there` of a file of `here`, or NULL. The checkout may be in another folder: it is
// the path that shares the longest end with `file`, unless another file of `here` shares more.
// If no file there has its name, it may have been renamed, and is known by its text.
TD_MUST_USE struct td_error *td_edits_counterpart(struct td_trace *here, const char *file,
						  struct td_trace *there, const char **ret);

// Fills an empty `edits`. `file` may be NULL. It always gives `here.file` and `here.text`, and
// `there.file` if that run has code of the file. Nothing is cached.
TD_MUST_USE struct td_error *td_edits_find(struct td_trace *here, const char *file,
					   struct td_trace *there, struct td_edits *edits);

// Fills in the rest, given `here.file` and both texts.
TD_MUST_USE struct td_error *td_edits_compare(struct td_edits *edits);
void td_edits_deinit(struct td_edits *edits);

// All zeroes for a line that the file does not have.
static inline struct td_edited_line td_edited_line(const struct td_edited_file *file, uint32_t line)
{
	return line && line <= file->lines.count ? file->lines.items[line - 1] :
						   (struct td_edited_line){ 0 };
}
