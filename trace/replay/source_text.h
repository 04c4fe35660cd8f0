// The source files that were kept with a trace, cut into lines.
#pragma once

#include "base/file.h"
#include "trace/bundle/attachments.h"

struct td_trace;
struct td_source_texts;

struct td_source_text {
	// Without line ends or a BOM; `items[0]` is line 1. They need not be UTF-8.
	TD_VEC(struct td_bytes) lines;
	enum td_staleness staleness;
};

// `file` is as in td_place.file, and may be NULL. Gives NULL for a file that was not kept. The
// result lives as long as the trace.
TD_MUST_USE struct td_error *td_source_text_get(struct td_trace *trace, const char *file,
						const struct td_source_text **ret);

// The path of the one kept file that is, or else ends in, `tail`. Fails with TD_NOT_FOUND, or with
// TD_BAD_ARGUMENT if there are several.
TD_MUST_USE struct td_error *td_source_text_find(const struct td_trace *trace, const char *tail,
						 const char **ret);

// Counts from 1. Empty for a line that the file does not have.
static inline struct td_bytes td_source_text_line(const struct td_source_text *text, uint32_t line)
{
	return line && line <= text->lines.count ? text->lines.items[line - 1] :
						   (struct td_bytes){ 0 };
}

// Appends the lines of `bytes`, as the compiler of a file with that path numbers them.
TD_MUST_USE struct td_error *td_source_text_cut(const char *path, struct td_bytes bytes,
						struct td_source_text *text);

// A trace's cache. Accepts NULL.
void td_source_texts_free(struct td_source_texts *texts);
