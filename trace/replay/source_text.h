// The source files that were kept with a trace, cut into lines.
#pragma once

#include "base/file.h"
#include "base/vec.h"

struct td_trace;

// Whether a file's text is the one that was compiled.
enum td_staleness {
	TD_SOURCE_FRESH,   // nothing says otherwise
	TD_SOURCE_NEWER,   // it was written after the program was built
	TD_SOURCE_DIFFERS, // from the checksum in the debug information
};

struct td_source_text {
	// Without line ends or a BOM; `items[0]` is line 1. They need not be UTF-8.
	TD_VEC(struct td_bytes) lines;
	enum td_staleness staleness;
};

// `file` is as in td_place.file, and may be NULL. Gives NULL for a file that was not kept. The
// result lives as long as the trace.
TD_MUST_USE struct td_error *td_source_text_get(struct td_trace *trace, const char *file,
						const struct td_source_text **ret);

// Counts from 1. Empty for a line that the file does not have.
static inline struct td_bytes td_source_text_line(const struct td_source_text *text, uint32_t line)
{
	return line && line <= text->lines.count ? text->lines.items[line - 1] :
						   (struct td_bytes){ 0 };
}
