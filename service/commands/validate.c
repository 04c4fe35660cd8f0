// tracedepot validate
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/input/folder.h"
#include "service/input/input.h"
#include "service/output/print.h"
#include "trace/intake/upload.h"
#include "trace/kernel/flight/flight.h"

static void print_verdict(const char *path, const char *mode)
{
	td_print(stdout, "%s: a valid %s trace", path, mode);
}

static struct td_error *validate_on_server(const struct td_arguments *arguments,
					   const struct td_input *input)
{
	TD_CLEANUP(td_client_freep) struct td_client *client = NULL;
	TD_TRY(td_remote_open(arguments, &client));
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_write_text(&target, "/v1/validate");
	if (!input->payload.bundle)
		td_target_add(&target, "description", td_option_text(arguments, "description"));
	TD_TRY(td_writer_finish(&target));

	TD_AUTO_JSON struct json_object *reply = NULL;
	TD_TRY(td_payload_send(client, target.data, &input->payload, 0, &reply));
	if (!td_get_bool(reply, "valid", false))
		return td_client_not_tracedepot(client, TD_INVALID, "no verdict");
	td_input_print_warnings(input, reply);
	print_verdict(arguments->operands.items[0], td_get_string(reply, "mode") ?: "");
	return NULL;
}

// Reads it as a server would. The bundle's files are gone afterwards.
static struct td_error *read_upload(int fd, const char *description, struct td_input *input)
{
	TD_CLEANUP(td_scratch_freep) char *spool = NULL;
	TD_TRY(td_scratch_new(&spool));
	TD_AUTO_CLOSE int spool_fd = open(spool, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (spool_fd < 0)
		return td_error_os("cannot open %s", spool);

	struct td_upload_options options = td_upload_defaults();
	options.description = description;
	TD_CLEANUP(td_upload_deinit) struct td_upload upload = { 0 };
	TD_TRY(td_upload_read(fd, spool_fd, &options, &input->warnings, &upload));
	input->bundle = upload.bundle;
	upload.bundle = (struct td_bundle){ 0 };
	if (!upload.kernel.format)
		return NULL;
	input->bundle.mode = TD_KERNEL;
	if (upload.kernel.format == TD_KERNEL_DUMP)
		return NULL;
	// A server gives these warnings when it indexes.
	const struct td_files files = td_files_in_folder(&spool_fd);
	TD_CLEANUP(td_flight_deinit) struct td_flight flight = { 0 };
	return td_kernel_input_read_flight(&upload.kernel, &files, &input->warnings, &flight);
}

// Puts the whole bundle in place of the outline.
static struct td_error *read_loose_files(struct td_input *input)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/upload.tar", input->scratch));
	TD_AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return td_error_os("cannot create %s", path);
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	TD_TRY(td_payload_pack(&input->payload, &out));
	TD_TRY(td_writer_finish(&out));
	if (lseek(fd, 0, SEEK_SET) < 0)
		return td_error_os("cannot read %s", path);
	td_bundle_deinit(&input->bundle);
	input->has_kcore = false; // the bundle has what it gave
	return read_upload(fd, NULL, input);
}

static struct td_error *validate(const struct td_arguments *arguments)
{
	const char *path = arguments->operands.items[0];
	const char *description = td_option_text(arguments, "description");
	TD_CLEANUP(td_input_closep) struct td_input *input = NULL;
	TD_TRY(td_input_open(arguments, &input));
	if (td_option_text(arguments, "server"))
		return validate_on_server(arguments, input);

	if (input->payload.loose_files)
		TD_TRY(read_loose_files(input));
	else if (!input->payload.bundle)
		TD_TRY(read_upload(input->payload.fd, description, input));
	TD_TRY(td_input_warn_of_missing_modules(input));
	td_input_print_warnings(input, NULL);
	print_verdict(path, td_mode_name(input->bundle.mode));
	return NULL;
}

static const struct td_option options[] = {
	TD_INPUT_OPTIONS,
	{ "server", "URL", "ask this server, which applies its own limits", .letter = 's' },
	TD_ACCESS_OPTIONS,
	{ 0 },
};

const struct td_command td_validate_command = {
	.name = "validate",
	.operands = "PATH",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Check a trace as an upload would, and list every fault",
	.details = "PATH is whatever `tracedepot push` takes, or - for standard input.\n"
		   "No server is needed, and nothing is stored.\n",
	.options = options,
	.run = validate,
};
