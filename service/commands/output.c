// tracedepot output
#include <unistd.h>

#include "service/client/remote.h"
#include "service/commands/commands.h"

// Lines and tabs stay, but nothing that would command the terminal.
static struct td_error *make_harmless(struct td_writer *text, struct td_writer *out)
{
	for (char *at = text->data, *end = at + text->size; at < end; at++) {
		char *run = at;
		at += strcspn(at, "\t\r\n");
		char stop = *at;
		*at = '\0';
		td_write_printable(out, run);
		if (at < end && (stop != '\r' || at[1] != '\n'))
			td_write_char(out, (char)(stop == '\t' || stop == '\n' ? stop : '?'));
	}
	return td_writer_finish(out);
}

static struct td_error *print_output(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_remote_trace_close) struct td_remote_trace trace = { 0 };
	TD_TRY(td_remote_trace_open(arguments, arguments->operands.items[0], &trace));
	TD_AUTO_JSON struct json_object *indexed = NULL;
	TD_TRY(td_remote_get(trace.client, trace.id, "?wait=true", &indexed));
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_writef(&target, TD_TRACES_PATH "/%s/output?format=text", trace.id);
	td_target_add(&target, "stream", td_option_text(arguments, "stream"));
	TD_TRY(td_writer_finish(&target));

	int fd = STDOUT_FILENO;
	TD_AUTO_WRITER struct td_writer text = { 0 }, out = { .sink = td_sink_fd, .context = &fd };
	if (!isatty(fd))
		return td_client_call(trace.client, &(struct td_call){ target.data }, &out);
	TD_TRY(td_client_call(trace.client, &(struct td_call){ target.data }, &text));
	return make_harmless(&text, &out);
}

static const struct td_option options[] = {
	{ "stream", "NAME", "only stdout, or only stderr" },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_output_command = {
	.name = "output",
	.operands = "TRACE",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Print what a recorded command wrote",
	.details =
		"TRACE is an id or a URL. A terminal gets '?' for control characters; a pipe or a file\n"
		"gets the bytes as they were written.\n",
	.options = options,
	.run = print_output,
};
