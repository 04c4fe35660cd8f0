#include "trace/kernel/flight/plain_text.h"

#include <string.h>

#include "trace/bundle/document.h"

struct td_error *td_plain_text(struct td_bytes text, enum td_line_blanks blanks, char **ret)
{
	TD_AUTO_WRITER struct td_writer utf8 = { 0 };
	TD_TRY(td_document_decode(text, &utf8));
	// A task's name may hold a CR, so that ends a line only in a file without any LF.
	const char *line_end = strchr(utf8.data, '\n') ? "\n" : "\r";
	const char *dropped = blanks == TD_TRIM_LINES ? "\r \t" : "\r";
	TD_AUTO_WRITER struct td_writer out = { 0 };
	for (const char *line = utf8.data; *line;) {
		size_t length = strcspn(line, line_end), kept = length;
		while (kept && strchr(dropped, line[kept - 1]))
			kept--;
		td_write(&out, line, kept);
		td_write_char(&out, '\n');
		line += length + (line[length] != 0);
	}
	TD_TRY(td_writer_finish(&out));
	*ret = TD_TAKE(out.data);
	return NULL;
}
