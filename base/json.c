#include "base/json.h"

#include <math.h>

#include "base/text.h"

static void new_line(struct td_json *json)
{
	td_write_char(json->out, '\n');
	for (unsigned i = 0; i < json->depth; i++)
		td_write_text(json->out, "  ");
}

static void begin_value(struct td_json *json, const char *key)
{
	if (json->needs_comma)
		td_write_char(json->out, ',');
	if (json->pretty && json->depth)
		new_line(json);
	json->needs_comma = true;
	if (key) {
		td_write_char(json->out, '"');
		td_write_text(json->out, key);
		td_write(json->out, "\":", 2);
		if (json->pretty)
			td_write_char(json->out, ' ');
	}
}

static void begin_container(struct td_json *json, const char *key, char bracket)
{
	begin_value(json, key);
	td_write_char(json->out, bracket);
	json->depth++;
	json->needs_comma = false;
}

static void end_container(struct td_json *json, char bracket)
{
	json->depth--;
	if (json->pretty && json->needs_comma)
		new_line(json);
	td_write_char(json->out, bracket);
	json->needs_comma = json->depth > 0;
	if (!json->depth)
		td_write_char(json->out, '\n');
}

void td_json_begin_object(struct td_json *json, const char *key)
{
	begin_container(json, key, '{');
}

void td_json_begin_array(struct td_json *json, const char *key)
{
	begin_container(json, key, '[');
}

void td_json_end_object(struct td_json *json)
{
	end_container(json, '}');
}

void td_json_end_array(struct td_json *json)
{
	end_container(json, ']');
}

static void write_quoted(struct td_writer *out, const char *text)
{
	td_write_char(out, '"');
	for (;;) {
		size_t plain = 0;
		uint8_t c;
		while ((c = (uint8_t)text[plain]) >= ' ' && c < 0x7f && c != '"' && c != '\\')
			plain++;
		td_write(out, text, plain);
		text += plain;
		if (!c)
			break;
		size_t length = td_utf8_length(text);
		if (c == '"' || c == '\\')
			td_write(out, c == '"' ? "\\\"" : "\\\\", 2);
		else if (c == '\n' || c == '\t')
			td_write(out, c == '\n' ? "\\n" : "\\t", 2);
		else if (length > 1)
			td_write(out, text, length);
		else
			td_writef(out, "\\u%04x", length ? c : 0xfffd);
		text += TD_MAX(length, 1);
	}
	td_write_char(out, '"');
}

void td_json_key(struct td_json *json, const char *text)
{
	td_json_string(json, NULL, text);
	td_write_char(json->out, ':');
	json->needs_comma = false;
}

void td_json_string(struct td_json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		write_quoted(json->out, text);
	else
		td_write_text(json->out, "null");
}

void td_json_u64(struct td_json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	td_write_decimal(json->out, value);
}

void td_json_u64_if(struct td_json *json, const char *key, bool known, uint64_t value)
{
	if (known)
		td_json_u64(json, key, value);
	else
		td_json_null(json, key);
}

void td_json_i64(struct td_json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	if (value < 0)
		td_write_char(json->out, '-');
	td_write_decimal(json->out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void td_json_double(struct td_json *json, const char *key, double value)
{
	begin_value(json, key);
	if (isfinite(value))
		td_writef(json->out, "%.6g", value);
	else
		td_write_text(json->out, "null");
}

void td_json_bool(struct td_json *json, const char *key, bool value)
{
	td_json_raw(json, key, value ? "true" : "false");
}

void td_json_null(struct td_json *json, const char *key)
{
	td_json_raw(json, key, "null");
}

void td_json_address(struct td_json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	td_write_char(json->out, '"');
	td_write_hex(json->out, value);
	td_write_char(json->out, '"');
}

void td_json_wide(struct td_json *json, const char *key, uint64_t value)
{
	begin_value(json, key);
	td_write_char(json->out, '"');
	td_write_decimal(json->out, value);
	td_write_char(json->out, '"');
}

void td_json_raw(struct td_json *json, const char *key, const char *text)
{
	begin_value(json, key);
	td_write_text(json->out, text);
}
