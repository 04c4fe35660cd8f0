#include "trace/replay/harness/console.h"

#include <ctype.h>

#include "base/text.h"
#include "base/writer.h"
#include "trace/replay/harness/survey.h"

#define MAX_MESSAGE_BYTES 2000
// The rest of a line is not looked at.
#define MAX_LINE_BYTES 2000

// Lines that begin something else.
static const char message_ends[] =
	"|[       OK ]*|[  FAILED  ]*|[ RUN      ]*|[==*|[--*|---*|===*|    --- *|note: *|"
	"stack backtrace:|FAIL*|PASS*|*: Failure|*: FAILED:|*: ERROR: *|*.go:*: *|    #0 *";

// Rewrites a line in place, and ends it.
static void clean(char *text, const char *end)
{
	char *kept = text;
	for (const char *at = text; at < end && kept - text < MAX_LINE_BYTES; at++) {
		if (*at == '\033' && at + 1 < end && at[1] == '[')
			for (at += 2; at < end - 1 && !isalpha((unsigned char)*at);)
				at++;
		else if (*at && *at != '\r')
			*kept++ = *at;
	}
	*kept = '\0';
}

struct td_error *td_console_read(struct td_trace *trace, struct td_console *console)
{
	struct td_command_output *output = &console->output;
	TD_TRY(td_command_output_read(trace, TD_BOTH_STREAMS, output));
	size_t piece = 0, piece_start = 0;
	for (size_t start = 0, end; start < output->size; start = end + 1) {
		char *text = output->text + start;
		const char *newline = memchr(text, '\n', output->size - start);
		end = newline ? (size_t)(newline - output->text) : output->size;
		while (piece + 1 < output->pieces.count &&
		       piece_start + output->pieces.items[piece].written.bytes.size <= start)
			piece_start += output->pieces.items[piece++].written.bytes.size;
		clean(text, output->text + end);
		TD_TRY(td_vec_push(&console->lines, (struct td_console_line){ text, piece }));
	}
	return NULL;
}

void td_console_deinit(struct td_console *console)
{
	td_command_output_deinit(&console->output);
	td_vec_free(&console->lines);
}

size_t td_console_find(const struct td_console *console, size_t from, const char *patterns)
{
	const struct td_console_line *lines = console->lines.items;
	while (from < console->lines.count &&
	       (lines[from].is_taken || !td_name_matches(lines[from].text, patterns)))
		from++;
	return from;
}

struct td_error *td_console_take(struct td_console *console, size_t line, unsigned more, char **ret)
{
	struct td_console_line *lines = console->lines.items;
	TD_AUTO_WRITER struct td_writer out = { 0 };
	const char *first = lines[line].text + strspn(lines[line].text, " \t");
	// A sanitizer begins with its pid.
	const char *after_pid = td_starts_with(first, "==") ? strstr(first + 2, "==") : NULL;
	td_write_text(&out, after_pid ? after_pid + 2 : first);
	lines[line].is_taken = true;
	for (size_t i = line + 1; i <= line + more && i < console->lines.count &&
				  !td_name_matches(lines[i].text, message_ends);
	     i++)
		td_writef(&out, "\n%s", lines[i].text);
	TD_TRY(td_writer_finish(&out));
	TD_TRY_ALLOC(*ret, td_shortened(out.data, MAX_MESSAGE_BYTES));
	return NULL;
}

bool td_text_names_place(const char *text, const char *path, uint32_t line)
{
	const char *name = path ? td_base_name(path) : "";
	while (*name && (text = strstr(text, name))) {
		text += strlen(name);
		if ((*text == ':' || *text == '(') && strtoul(text + 1, NULL, 10) == line)
			return true;
	}
	return false;
}
