// tracedepot push
#include "base/number.h"
#include "base/text.h"
#include "service/client/remote.h"
#include "service/client/submission.h"
#include "service/commands/commands.h"
#include "service/input/input.h"
#include "service/input/kernel_input.h"
#include "service/output/print.h"

static struct td_error *prepare_dump(const struct td_arguments *arguments, struct td_input *input)
{
	const char *vmlinux = td_option_text(arguments, "vmlinux");
	uint64_t dump_bytes = td_input_dump_bytes(input), bytes = 0;
	if (td_option_flag(arguments, "extract")) {
		TD_TRY(td_input_extract(input, vmlinux, &bytes));
		td_print(
			stderr,
			"tracedepot: sending only the flight recorder and the log: %s of the dump's %s",
			td_format_size(bytes).text, td_format_size(dump_bytes).text);
	} else if (vmlinux) {
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--vmlinux is for --extract; a server asks for a vmlinux if it needs one");
	} else if (dump_bytes) {
		td_print(
			stderr,
			"tracedepot: sending a machine's memory (%s); --extract would send only the flight recorder and the log",
			td_format_size(dump_bytes).text);
	}
	return NULL;
}

static struct td_error *push(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_client_freep) struct td_client *client = NULL;
	TD_TRY(td_remote_open(arguments, &client));
	TD_CLEANUP(td_submission_deinit) struct td_submission submission = { 0 };
	TD_TRY(td_submission_read(arguments, &submission));
	TD_CLEANUP(td_input_closep) struct td_input *input = NULL;
	TD_TRY(td_input_open(arguments, &input));
	TD_TRY(td_submission_add_labels(&submission, &input->labels));
	TD_TRY(prepare_dump(arguments, input));
	TD_AUTO_JSON struct json_object *stored = NULL;
	TD_TRY(td_submission_send(&submission, client, &input->payload, &stored));
	const char *id = td_get_string(stored, "id");

	// The trace is safe by now, so its URL is printed even if the wait fails.
	td_print(stdout, "%s" TD_TRACES_PATH "/%s", td_client_url(client), id);
	fflush(stdout);
	td_remote_print_link(client, id);
	TD_AUTO_JSON struct json_object *indexed = NULL;
	if (td_option_flag(arguments, "wait"))
		TD_TRY(td_remote_get(client, id, "?wait=true", &indexed));
	else
		TD_TRY(td_input_warn_of_missing_modules(input));
	td_input_print_warnings(input, indexed ?: stored);
	if (td_text_equal(td_get_string(indexed, "state"), "failed"))
		return td_error_new(TD_INVALID, "the trace is stored, but indexing failed: %s",
				    td_get_string(indexed, "failure") ?: "see the server's log");
	return NULL;
}

static const struct td_option options[] = {
	TD_SUBMISSION_OPTIONS,
	TD_INPUT_OPTIONS,
	{ "extract", NULL, "of a kernel dump, send only the flight recorder and the log",
	  TD_OPTION_FLAG },
	{ "vmlinux", "FILE", "for --extract, if the dump lacks kallsyms or BTF" },
	{ "wait", NULL, "wait until it is indexed, and report what decoding found", TD_OPTION_FLAG,
	  .letter = 'w' },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_push_command = {
	.name = "push",
	.operands = "PATH",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Upload a trace, and print its URL",
	.details =
		"PATH is a folder or a trace.json, which is packed with every file that it names;\n"
		"a perf.data, which is packed with its binaries from perf's cache and this machine;\n"
		"a vmcore, a trace.dat or an archive, which goes as it is; a copy of tracefs;\n"
		"or - for an archive on standard input.\n\n"
		"  tracedepot push ./bundle --name nightly --tag branch:main\n"
		"  tracedepot push perf.data\n"
		"  tracedepot push --extract /var/crash/vmcore\n",
	.options = options,
	.run = push,
};
