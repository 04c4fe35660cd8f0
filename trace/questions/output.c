// What the command wrote.
#include "trace/replay/output.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/paging.h"
#include "base/text.h"
#include "trace/questions/query.h"

#define DEFAULT_LIMIT 1000

static const char *const stream_names[] = { "stdout", "stderr", NULL };

// NULL for both.
static const char *name_of(enum td_output_stream stream)
{
	return stream_names[stream - TD_STDOUT];
}

static void write_text(const struct td_command_output *output, struct td_writer *out)
{
	bool is_in_line = false;
	td_vec_each (piece, &output->pieces) {
		const struct td_written *written = &piece->written;
		if (written->omitted_bytes)
			td_writef(out, "%s[tracedepot: %" PRIu64 " bytes of %s are left out]\n",
				  is_in_line ? "\n" : "", written->omitted_bytes,
				  name_of(written->stream) ?: "output");
		else
			td_write(out, written->bytes.data, written->bytes.size);
		is_in_line =
			written->bytes.size && written->bytes.data[written->bytes.size - 1] != '\n';
	}
}

// JSON holds only Unicode, so other bytes are given twice: replaced, and exactly.
static struct td_error *write_bytes(struct td_json *json, struct td_bytes bytes)
{
	TD_AUTO_FREE char *text = NULL;
	TD_TRY_ALLOC(text, calloc(bytes.size + 1, 1));
	memcpy(text, bytes.data, bytes.size);
	bool is_exact = true;
	for (size_t at = 0; at < bytes.size;) {
		// No character has this byte, so a NUL is replaced too, and does not end the text.
		text[at] = (char)(text[at] ?: 0xff);
		size_t length = td_utf8_length(text + at);
		is_exact &= length > 0;
		at += TD_MAX(length, 1);
	}
	td_json_string(json, "text", text);
	if (is_exact)
		return NULL;
	TD_AUTO_WRITER struct td_writer hex = { 0 };
	for (size_t i = 0; i < bytes.size; i++)
		td_writef(&hex, "%02x", bytes.data[i]);
	TD_TRY(td_writer_finish(&hex));
	td_json_string(json, "hex", hex.data);
	return NULL;
}

static struct td_error *write_piece(struct td_json *json, const struct td_output_piece *piece)
{
	const struct td_written *written = &piece->written;
	td_json_begin_object(json, NULL);
	td_json_string(json, "stream", name_of(written->stream));
	td_json_u64_if(json, "tid", written->tid, written->tid);
	td_json_u64_if(json, "index", piece->index != TD_OUTSIDE, piece->index);
	TD_TRY(write_bytes(json, written->bytes));
	if (written->omitted_bytes)
		td_json_u64(json, "omittedBytes", written->omitted_bytes);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_page(const struct td_query *query, struct td_command_output *output)
{
	uint64_t cursor = 0;
	TD_TRY(td_read_page_cursor(query->args, UINT64_MAX, &cursor));
	size_t total = output->pieces.count, start = TD_MIN(cursor, total);
	size_t end = TD_MIN(total, start + td_get_u64(query->args, "limit", DEFAULT_LIMIT));
	if (start < end)
		TD_TRY(td_output_locate(query->trace, output->pieces.items + start, end - start));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "total", total);
	td_json_begin_array(&json, "pieces");
	for (size_t i = start; i < end; i++)
		TD_TRY(write_piece(&json, &output->pieces.items[i]));
	td_json_end_array(&json);
	if (end < total)
		td_json_wide(&json, "nextCursor", end);
	else
		td_json_null(&json, "nextCursor");
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *answer_output(const struct td_query *query)
{
	if (!query->trace->bundle.attachments.output_file)
		return td_error_new(
			TD_NOT_FOUND,
			"the trace holds no output; it is kept when tracedepot records a command, without --no-output");
	const char *name = td_get_string(query->args, "stream");
	enum td_output_stream streams =
		name ? TD_STDOUT + (unsigned)td_choice_index(stream_names, name) : TD_BOTH_STREAMS;
	TD_CLEANUP(td_command_output_deinit) struct td_command_output output = { 0 };
	TD_TRY(td_command_output_read(query->trace, streams, &output));
	if (!td_text_equal(td_get_string(query->args, "format"), "text"))
		return write_page(query, &output);
	write_text(&output, query->out);
	return NULL;
}

static struct td_error *check_output(struct json_object *args, const char *format)
{
	if (td_text_equal(format, "text") && (json_object_object_get_ex(args, "limit", NULL) ||
					      json_object_object_get_ex(args, "cursor", NULL)))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"format=text gives all of it: leave out \"limit\" and \"cursor\"");
	return NULL;
}

static const char *const formats[] = { "json", "text", NULL };

static const struct td_parameter parameters[] = {
	{ "stream", TD_ENUM, .choices = stream_names },
	{ "format", TD_ENUM, .choices = formats },
	TD_PAGE_PARAMETERS,
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_output_question = {
	.path = "/v1/traces/{id}/output",
	.parameters = parameters,
	.formats = formats,
	.on_pt = answer_output,
	.check = check_output,
};
