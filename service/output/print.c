#include "service/output/print.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "base/writer.h"

static bool is_held, is_diverted;
static struct td_writer held;

// Wherever they stand in a job's log, GitHub Actions obeys "##[", and others "##vso[" or
// "##teamcity[". GitHub's "::" counts only as the first thing in a line.
static void write_defused(const char *line, struct td_writer *out)
{
	const char *first = line + strspn(line, " ");
	for (const char *c = line; *c; c++) {
		td_write_char(out, *c);
		if ((c == first && td_starts_with(c, "::")) || td_starts_with(c, "##[") ||
		    td_starts_with(c, "##vso[") || td_starts_with(c, "##teamcity["))
			td_write_char(out, ' ');
	}
	td_write_char(out, '\0');
}

void td_print(FILE *out, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	TD_AUTO_FREE char *text = NULL;
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);

	TD_AUTO_WRITER struct td_writer defused = { 0 }, line = { 0 };
	write_defused(text ?: "", &defused);
	td_write_printable(&line, text && !defused.error ? defused.data : "out of memory");
	td_write_char(&line, '\n');
	if (line.error)
		return;
	if (is_held && out == stderr)
		td_write(&held, line.data, line.size);
	else
		fwrite(line.data, 1, line.size, out);
}

void td_print_hold(void)
{
	is_held = true;
}

void td_print_release(void)
{
	if (held.size)
		fwrite(held.data, 1, held.size, stderr);
	td_writer_deinit(&held);
	held = (struct td_writer){ 0 };
	is_held = false;
}

bool td_print_is_held(void)
{
	return is_held;
}

void td_print_divert(const char *path)
{
	// Even a complaint might match what a test runner looks for in the command's output.
	FILE *log = fopen(path, "ae") ?: fopen("/dev/null", "ae");
	if (!log)
		return;
	setvbuf(log, NULL, _IONBF, 0);
	flock(fileno(log), LOCK_SH | LOCK_NB);
	stderr = log;
	is_diverted = true;
}

bool td_print_is_diverted(void)
{
	return is_diverted;
}

void td_print_error(const struct td_error *err)
{
	td_print(stderr, "tracedepot: %s", err->message);
	if (err->fault_count == 1 && strstr(err->message, err->faults[0].pointer) &&
	    strstr(err->message, err->faults[0].detail))
		return;
	for (size_t i = 0; i < err->fault_count; i++) {
		const struct td_fault *fault = &err->faults[i];
		td_print(stderr, "  %s%s%s", fault->pointer, *fault->pointer ? ": " : "",
			 fault->detail);
	}
}

bool td_succeeded(struct td_error *err)
{
	if (!err)
		return true;
	td_print_error(err);
	td_error_free(err);
	return false;
}

void td_print_warning(const char *code, const char *detail)
{
	td_print(stderr, "tracedepot: warning: %s [%s]", detail, code);
}

void td_print_warnings(struct json_object *reply)
{
	struct json_object *warnings = td_get_member(reply, "warnings", json_type_array);
	for (size_t i = 0; i < td_get_length(warnings); i++) {
		struct json_object *warning = json_object_array_get_idx(warnings, i);
		td_print_warning(td_get_string(warning, "code") ?: "",
				 td_get_string(warning, "detail") ?: "");
	}
}

void td_print_json(struct json_object *value)
{
	const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);
	// JSON leaves some control characters as they are. A program must get them, a terminal not.
	if (isatty(STDOUT_FILENO))
		td_print(stdout, "%s", text ?: "null");
	else
		puts(text ?: "null");
}

struct td_count_text td_format_count(struct json_object *object, const char *key)
{
	if (!td_get_member(object, key, json_type_int))
		return (struct td_count_text){ "-" };
	char digits[21];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, td_get_u64(object, key, 0));
	struct td_count_text count = { "" };
	for (int from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			count.text[to++] = ',';
		count.text[to++] = digits[from];
	}
	return count;
}
