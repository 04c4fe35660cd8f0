#include "base/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

#define MAX_VALUE_BYTES 1024

static bool needs_quotes(const char *text)
{
	for (const char *at = text; *at; at++)
		if ((uint8_t)*at <= ' ' || (uint8_t)*at >= 0x7f || strchr("\"\\=", *at))
			return true;
	return !*text;
}

// ASCII and C1 controls, and Unicode's line and paragraph separators.
static bool is_control(const char *at)
{
	const uint8_t *bytes = (const uint8_t *)at;
	return bytes[0] < ' ' || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0) ||
	       td_starts_with(at, "\u2028") || td_starts_with(at, "\u2029");
}

static void write_value(struct td_writer *out, const char *text)
{
	const char *quote = needs_quotes(text) ? "\"" : "";
	td_write_text(out, quote);
	const char *at = text;
	while (*at && at - text < MAX_VALUE_BYTES) {
		size_t length = td_utf8_length(at);
		if (!length || is_control(at)) {
			td_writef(out, "\\x%02x", (uint8_t)*at++);
			continue;
		}
		if (*at == '"' || *at == '\\')
			td_write_char(out, '\\');
		td_write(out, at, length);
		at += length;
	}
	td_write_text(out, *at ? "..." : "");
	td_write_text(out, quote);
}

// Writes " key=value" for each field.
static void write_fields(struct td_writer *out, const struct td_log_field *fields)
{
	for (const struct td_log_field *field = fields; field->key; field++) {
		if (field->is_number) {
			td_writef(out, " %s=%" PRId64, field->key, field->number);
		} else if (field->text) {
			td_writef(out, " %s=", field->key);
			write_value(out, field->text);
		}
	}
}

void td_log_fields(enum td_log_level level, const struct td_log_field *fields)
{
	static const char *const levels[] = { "info", "warning", "error" };
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	struct tm utc;
	char seconds[32];
	strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &utc));

	TD_AUTO_WRITER struct td_writer line = { 0 };
	td_writef(&line, "time=%s.%03ldZ level=%s", seconds, now.tv_nsec / 1000000, levels[level]);
	write_fields(&line, fields);
	td_write_char(&line, '\n');
	// One call under stdio's lock, so that threads' lines never mix.
	if (!line.error)
		fwrite(line.data, 1, line.size, stderr);
}

void td_log_failure(const char *event, struct td_error *err)
{
	if (err)
		td_log(TD_LOG_ERROR, event, td_log_text("error", err->message));
	td_error_free(err);
}
