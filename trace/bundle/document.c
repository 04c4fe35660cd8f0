#include "trace/bundle/document.h"

#include <limits.h>

#include "base/json_parse.h"
#include "base/text.h"

#define DIGITS "0123456789"

static void write_utf8(struct td_writer *out, uint32_t point)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	// The bytes that follow the first, with six bits in each.
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	td_write_char(out, (char)(leads[more] | point >> 6 * more));
	while (more--)
		td_write_char(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static uint32_t unit_at(struct td_bytes text, size_t at, bool big_endian)
{
	if (at + 2 > text.size)
		return 0;
	return (uint32_t)text.data[at + big_endian] | (uint32_t)text.data[at + !big_endian] << 8;
}

// By hand, because iconv loads its UTF-16 module from a folder that a sandbox hides.
static void decode_utf16(struct td_bytes text, bool big_endian, struct td_writer *out)
{
	for (size_t at = unit_at(text, 0, big_endian) == 0xfeff ? 2 : 0; at < text.size; at += 2) {
		uint32_t point = unit_at(text, at, big_endian);
		uint32_t low = unit_at(text, at + 2, big_endian);
		if ((point & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00) {
			point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
			at += 2;
		}
		write_utf8(out, point);
	}
}

struct td_error *td_document_decode(struct td_bytes text, struct td_writer *out)
{
	uint32_t first = unit_at(text, 0, false);
	if (first == 0xfeff || (first && first < 0x80))
		decode_utf16(text, false, out);
	else if (first == 0xfffe || (first && !(first & 0x80ff)))
		decode_utf16(text, true, out);
	else if (text.size >= 3 && !memcmp(text.data, "\xef\xbb\xbf", 3))
		td_write(out, text.data + 3, text.size - 3);
	else if (text.size)
		td_write(out, text.data, text.size);
	return td_writer_finish(out);
}

// A pass over the text before json-c's, for what json-c lets through or misreads.
struct scan {
	char *at;
	const char *problem; // found at `at`
};

static void scan_string(struct scan *scan)
{
	for (scan->at++; *scan->at && *scan->at != '"' && !scan->problem;) {
		size_t length = td_utf8_length(scan->at);
		if ((uint8_t)*scan->at < ' ')
			scan->problem =
				"a string holds a line break or a control character; is its closing quote missing?";
		else if (!length)
			scan->problem = "the text is not UTF-8; save it as UTF-8";
		else if (*scan->at != '\\' || !scan->at[1])
			scan->at += length;
		else if (strchr("\"\\/bfnrtu", scan->at[1]))
			scan->at += 2;
		else
			scan->problem =
				"unknown escape; write a backslash as \\\\, or use / in paths";
	}
	if (!scan->problem && *scan->at == '"')
		scan->at++;
}

// Edits keep the length, so that positions stay right.
static void scan_number(struct scan *scan)
{
	char *start = scan->at;
	size_t digits = strspn(start, DIGITS);
	if (start[0] == '0' && (start[1] == 'x' || start[1] == 'X')) {
		scan->problem = "JSON has no hex numbers; put the address in double quotes";
		return;
	}
	scan->at += strspn(start, DIGITS "+-.eE");
	if (scan->at != start + digits)
		return;
	// LLDB reads a bare number with leading zeros as decimal.
	for (; digits > 1 && *start == '0'; digits--)
		*start++ = ' ';
	// json-c would clamp it to 2^64 - 1.
	if (digits > 20 || (digits == 20 && memcmp(start, "18446744073709551615", 20) > 0))
		start[digits - 2] = 'e';
}

static void scan_word(struct scan *scan)
{
	static const char *const words[] = { "true", "false", "null" };
	for (size_t i = 0; i < TD_COUNT(words); i++) {
		if (!strncmp(scan->at, words[i], strlen(words[i]))) {
			scan->at += strlen(words[i]);
			return;
		}
	}
	if (*scan->at == '/' || *scan->at == '#')
		scan->problem = "JSON has no comments; remove this one";
	else if (td_starts_with(scan->at, "```"))
		scan->problem = "a Markdown fence is not JSON; remove this line";
	else if (td_starts_with(scan->at, "NaN") || td_starts_with(scan->at, "Infinity"))
		scan->problem = "JSON has no NaN or Infinity; write an integer";
	else if ((uint8_t)*scan->at >= 0x80)
		scan->problem =
			"unexpected non-ASCII character; use plain spaces and straight double quotes";
	else
		scan->problem = "unexpected character; keys and strings need double quotes";
}

static void scan_text(struct scan *scan, const char *end)
{
	while (scan->at < end && !scan->problem) {
		char c = *scan->at;
		if (c == '"') {
			scan_string(scan);
		} else if (c == '-' || (c >= '0' && c <= '9')) {
			scan_number(scan);
		} else if (c == ',') {
			char next = scan->at[1 + strspn(scan->at + 1, " \t\r\n")];
			if (next == '}' || next == ']')
				scan->problem = "a comma follows the last item; remove it";
			else
				scan->at++;
		} else if (c && strchr(" \t\r\n{}[]:", c)) {
			scan->at++;
		} else {
			scan_word(scan);
		}
	}
}

static struct td_error *syntax_error(const char *text, size_t offset, const char *problem)
{
	size_t line = 1, column = 1;
	for (size_t i = 0; i < offset; i++) {
		bool ends_line = text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
		line += ends_line;
		column = ends_line ? 1 : column + ((text[i] & 0xc0) != 0x80);
	}
	struct td_error *err = td_error_new(TD_INVALID, "invalid JSON at line %zu, column %zu: %s",
					    line, column, problem);
	td_error_add_fault(err, "", err->message);
	return err;
}

struct td_error *td_document_parse(struct td_bytes text, size_t max_containers,
				   struct json_object **ret)
{
	TD_AUTO_WRITER struct td_writer utf8 = { 0 };
	TD_TRY(td_document_decode(text, &utf8));
	if (strspn(utf8.data, " \t\r\n") == utf8.size)
		return syntax_error(utf8.data, 0, "the file is empty");
	struct scan scan = { .at = utf8.data };
	scan_text(&scan, utf8.data + utf8.size);
	if (td_json_count(utf8.data).containers > max_containers || utf8.size >= INT_MAX)
		return td_error_new(TD_TOO_LARGE, "the JSON holds more than %zu objects and arrays",
				    max_containers);

	struct td_json_parsed parsed = { 0 };
	TD_TRY(td_json_parse(utf8.data, JSON_TOKENER_STRICT, &parsed));
	TD_AUTO_JSON struct json_object *root = parsed.value;
	size_t scanned = (size_t)(scan.at - utf8.data);
	if (scan.problem && (!parsed.problem || scanned <= parsed.end))
		return syntax_error(utf8.data, scanned, scan.problem);
	if (parsed.problem)
		return syntax_error(utf8.data, parsed.end, parsed.problem);
	*ret = TD_TAKE(root);
	return NULL;
}
