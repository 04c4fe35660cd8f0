#include "trace/bundle/unpack/form.h"

#include <string.h>
#include <strings.h>

#include "base/number.h"
#include "base/text.h"

#define WHAT "multipart form"
#define MAX_HEADERS_BYTES (16 << 10)
#define BLANKS " \t"

// The first line, "--BOUNDARY", if a part's header follows it; or else nothing.
static struct td_bytes first_line(struct td_bytes head)
{
	char text[TD_FORM_HEAD_BYTES + 1] = { 0 };
	memcpy(text, head.data, TD_MIN(head.size, TD_FORM_HEAD_BYTES));
	size_t start = strspn(text, "\r\n"), length = strcspn(text + start, "\r\n");
	const char *header = text + start + length;
	header += strspn(header, "\r\n");
	if (!td_starts_with(text + start, "--") || length < 3 ||
	    length > 2 + TD_MAX_BOUNDARY_BYTES ||
	    strncasecmp(header, "Content-", strlen("Content-")) != 0)
		return (struct td_bytes){ head.data, 0 };
	return (struct td_bytes){ head.data + start, length };
}

bool td_form_recognise(struct td_bytes head)
{
	return first_line(head).size;
}

static struct td_error *peek_part(struct td_feed *feed, size_t wanted, struct td_bytes *ret)
{
	struct td_form *form = (struct td_form *)feed;
	size_t length = form->delimiter_length;
	struct td_bytes in;
	TD_TRY(form->input->peek(form->input, wanted + length, &in));
	if (form->clear_bytes < wanted && !form->is_end_seen) {
		const uint8_t *end = memmem(in.data + form->clear_bytes,
					    in.size - form->clear_bytes, form->delimiter, length);
		if (!end && in.size < wanted + length)
			return td_feed_cut(WHAT);
		form->is_end_seen = end;
		// The last bytes may be the start of a delimiter.
		form->clear_bytes = end ? (size_t)(end - in.data) : in.size - (length - 1);
	}
	*ret = (struct td_bytes){ in.data, form->clear_bytes };
	return NULL;
}

static void skip_part(struct td_feed *feed, size_t size)
{
	struct td_form *form = (struct td_form *)feed;
	form->clear_bytes -= size;
	form->input->skip(form->input, size);
}

struct td_error *td_form_start(struct td_form *form, struct td_feed *input)
{
	struct td_bytes head;
	TD_TRY(input->peek(input, TD_FORM_HEAD_BYTES, &head));
	struct td_bytes line = first_line(head);
	form->part = (struct td_feed){ peek_part, skip_part };
	form->input = input;
	memcpy(mempcpy(form->delimiter, "\r\n", 2), line.data, line.size);
	form->delimiter_length = 2 + line.size;
	input->skip(input, (size_t)(line.data - head.data) + line.size);
	return NULL;
}

void td_form_deinit(struct td_form *form)
{
	free(form->name);
}

// Browsers and curl write a quote as %22, but leave a percent sign as it is. RFC 8187 escapes all.
static void decode_percents(char *text, bool all)
{
	char *out = text;
	for (const char *in = text; *in; in++) {
		uint64_t value = 0;
		if (in[0] == '%' && in[1])
			td_parse_u64((char[]){ in[1], in[2] ? in[2] : '?', '\0' }, 16, &value);
		bool is_escape = value && (all || value == '"' || value == '\r' || value == '\n');
		*out++ = (char)(is_escape ? value : (uint8_t)*in);
		in += is_escape ? 2 : 0;
	}
	*out = '\0';
}

// Cuts the value at *at out in place, and moves *at to the next parameter. NULL if it is malformed.
static char *cut_value(char **at)
{
	char *value = *at, *in = value, *out = value;
	if (*in == '"') {
		for (in++; *in && *in != '"'; in++) {
			// Other backslashes are those of a Windows path.
			in += in[0] == '\\' && (in[1] == '"' || in[1] == '\\');
			*out++ = *in;
		}
		if (!*in++)
			return NULL;
	} else {
		out = in += strcspn(in, ";" BLANKS);
	}
	in += strspn(in, BLANKS);
	if (*in && *in != ';')
		return NULL;
	*at = in + (*in == ';');
	*out = '\0';
	return value;
}

static struct td_error *read_disposition(struct td_form *form, char *text)
{
	char *field = NULL, *file = NULL, *encoded = NULL;
	text += strcspn(text, ";");
	while (*(text += strspn(text, ";" BLANKS))) {
		const char *key = strsep(&text, "=");
		char *value = text ? cut_value(&text) : NULL;
		if (!value)
			return td_feed_damaged(WHAT, "a part's Content-Disposition is malformed");
		if (!strcasecmp(key, "name"))
			field = value;
		else if (!strcasecmp(key, "filename"))
			file = value;
		else if (!strcasecmp(key, "filename*") && strrchr(value, '\''))
			encoded = strrchr(value, '\'') + 1; // after the charset and the language
	}
	char *name = encoded ? encoded : file ? file : field;
	if (!name || form->name)
		return td_feed_damaged(WHAT, "a part has no name, or two");
	decode_percents(name, encoded);
	form->is_file = name != field;
	TD_TRY_ALLOC(form->name, strdup(name));
	return NULL;
}

static struct td_error *read_header(struct td_form *form, char *line)
{
	const char *key = strsep(&line, ":");
	if (!line)
		return td_feed_damaged(WHAT, "a part's header has no colon");
	line += strspn(line, BLANKS);
	if (!strcasecmp(key, "Content-Disposition"))
		return read_disposition(form, line);
	if (!strcasecmp(key, "Content-Transfer-Encoding") && strcasecmp(line, "binary") != 0 &&
	    strcasecmp(line, "8bit") != 0 && strcasecmp(line, "7bit") != 0)
		return td_error_new(
			TD_INVALID,
			"a part of the form has a Content-Transfer-Encoding; send its bytes as they are");
	return NULL;
}

// `in` starts with the rest of the boundary's line.
static struct td_error *read_headers(struct td_form *form, struct td_bytes in)
{
	const uint8_t *end = memmem(in.data, TD_MIN(in.size, MAX_HEADERS_BYTES), "\r\n\r\n", 4);
	if (td_bytes_start_with(in, "\n", 1))
		return td_feed_damaged(WHAT, "its lines end in LF instead of CR LF");
	if (!end)
		return in.size < MAX_HEADERS_BYTES ?
			       td_feed_cut(WHAT) :
			       td_feed_damaged(WHAT, "a part's headers do not end");
	size_t length = (size_t)(end - in.data);
	TD_AUTO_FREE char *headers = NULL;
	TD_TRY_ALLOC(headers, strndup((const char *)in.data, length));
	form->input->skip(form->input, length + 4);

	char *rest = headers + strspn(headers, BLANKS);
	if (*rest && !td_starts_with(rest, "\r\n"))
		return td_feed_damaged(WHAT, "its boundary occurs inside a part");
	for (char *line; (line = strsep(&rest, "\r\n"));)
		if (*line)
			TD_TRY(read_header(form, line));
	return form->name ? NULL : td_feed_damaged(WHAT, "a part has no Content-Disposition");
}

// Anything but blank lines after the last boundary would be a file that is silently lost.
static struct td_error *read_epilogue(struct td_feed *input)
{
	struct td_bytes rest;
	do {
		TD_TRY(input->peek(input, 1, &rest));
		for (size_t i = 0; i < rest.size; i++)
			if (rest.data[i] > ' ')
				return td_feed_damaged(WHAT, "data follows its last boundary");
		input->skip(input, rest.size);
	} while (rest.size);
	return NULL;
}

struct td_error *td_form_next(struct td_form *form, bool *ret_has_part)
{
	struct td_feed *input = form->input;
	if (form->is_end_seen)
		input->skip(input, form->clear_bytes + form->delimiter_length);
	form->is_end_seen = false;
	form->clear_bytes = 0;
	free(TD_TAKE(form->name));

	struct td_bytes in;
	TD_TRY(input->peek(input, MAX_HEADERS_BYTES, &in));
	*ret_has_part = !td_bytes_start_with(in, "--", 2);
	if (*ret_has_part)
		return read_headers(form, in);
	input->skip(input, 2);
	return read_epilogue(input);
}
