#include "service/recording/destination.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "service/client/remote.h"
#include "service/input/folder.h"
#include "service/output/print.h"
#include "service/output/summary.h"
#include "service/recording/front.h"
#include "trace/bundle/save.h"

struct td_error *td_destination_open(const struct td_arguments *arguments,
				     const atomic_bool *cancelled, struct td_destination *ret)
{
	ret->quiet = td_option_flag(arguments, "quiet");
	TD_TRY(td_submission_read(arguments, &ret->submission));
	TD_TRY(td_submission_add_ci_tags(&ret->submission));
	const char *server = td_option_text(arguments, "push");
	if (server) {
		TD_TRY(td_client_new(server, "--push", td_option_text(arguments, "token"),
				     &ret->client));
		TD_TRY(td_client_trust(ret->client, td_option_text(arguments, "cacert")));
		td_client_set_patience(ret->client, td_option_number(arguments, "upload-timeout"),
				       cancelled);
	}
	ret->folder = td_option_text(arguments, "output");
	if (!ret->folder)
		return NULL;
	if (*ret->folder == '~')
		return td_error_new(
			TD_BAD_ARGUMENT,
			"--output starts with a ~ that no shell expanded; write the full path");
	if (td_is_archive_name(ret->folder))
		return td_error_new(TD_BAD_ARGUMENT,
				    "--output takes a folder, not an archive such as '%s'",
				    ret->folder);
	return td_folder_claim(ret->folder, &ret->created_folder);
}

void td_destination_close(struct td_destination *destination)
{
	if (destination->created_folder)
		rmdir(destination->folder);
	td_client_freep(&destination->client);
	td_submission_deinit(&destination->submission);
}

static struct td_error *upload(const struct td_destination *destination,
			       const struct td_payload *payload)
{
	TD_AUTO_JSON struct json_object *stored = NULL;
	TD_TRY(td_error_wrap(
		td_submission_send(&destination->submission, destination->client, payload, &stored),
		"the upload failed"));
	td_print(stderr, "tracedepot: the trace is at %s" TD_TRACES_PATH "/%s",
		 td_client_url(destination->client), td_get_string(stored, "id"));
	td_remote_print_link(destination->client, td_get_string(stored, "id"));
	const struct td_recording *recording = &payload->bundle->recording;
	if (!destination->quiet && !td_front_is_gone() &&
	    (recording->exit_status || recording->signal || recording->timed_out))
		td_succeeded(
			td_error_wrap(td_summary_print_failure(destination->client,
							       td_get_string(stored, "id"), stderr),
				      "the trace is stored, but cannot be shown"));
	return NULL;
}

static struct td_error *save(const struct td_payload *payload, const char *folder)
{
	TD_TRY(td_error_wrap(td_save_folder(payload->bundle, payload->files, folder),
			     "cannot save the trace in '%s'", folder));
	td_print(stderr, "tracedepot: the trace is in %s", folder);
	return NULL;
}

// In the current folder, where a CI job's artifacts are; failing that, under TMPDIR.
static struct td_error *save_in_new_folder(const struct td_payload *payload, char **ret)
{
	char suffix[9];
	TD_TRY(td_random_hex(sizeof(suffix) / 2, suffix));
	TD_AUTO_FREE char *folder = NULL;
	TD_TRY_ALLOC(folder, td_format("trace-%s", suffix));
	if (td_succeeded(save(payload, folder))) {
		*ret = TD_TAKE(folder);
		return NULL;
	}
	td_folder_remove(folder);
	TD_CLEANUP(td_scratch_freep) char *spare = NULL;
	TD_TRY(td_scratch_new(&spare));
	TD_TRY(save(payload, spare));
	*ret = TD_TAKE(spare);
	return NULL;
}

static void write_shell_word(struct td_writer *out, const char *text)
{
	const char *c = text;
	while (isalnum((unsigned char)*c) || (*c && strchr("%+,-./:=@_", *c)))
		c++;
	if (!*c) {
		td_write_text(out, text);
		return;
	}
	td_write_char(out, '\'');
	for (c = text; *c; c++) {
		if (*c == '\'')
			td_write_text(out, "'\\'");
		td_write_char(out, *c);
	}
	td_write_char(out, '\'');
}

// A folder holds no name, tags, pin or expiry, so the command repeats them.
static struct td_error *suggest_push(const struct td_destination *destination, const char *folder)
{
	const struct td_submission *submission = &destination->submission;
	TD_AUTO_WRITER struct td_writer line = { 0 };
	write_shell_word(&line, folder);
	if (destination->client) {
		td_write_text(&line, " --server ");
		write_shell_word(&line, td_client_url(destination->client));
	}
	if (submission->name) {
		td_write_text(&line, " --name=");
		write_shell_word(&line, submission->name);
	}
	if (submission->pinned)
		td_write_text(&line, " --pin");
	if (submission->expires) {
		td_write_text(&line, " --expires=");
		write_shell_word(&line, submission->expires);
	}
	for (size_t i = 0; i < submission->tags.count; i++) {
		td_write_text(&line, " --tag=");
		write_shell_word(&line, submission->tags.items[i].key);
		td_write_char(&line, ':');
		write_shell_word(&line, submission->tags.items[i].value);
	}
	TD_TRY(td_writer_finish(&line));
	td_print(stderr, "tracedepot: to upload it: tracedepot push %s", line.data);
	return NULL;
}

bool td_destination_keep(struct td_destination *destination, const struct td_bundle *bundle)
{
	td_vec_each (warning, &bundle->warnings.list)
		td_print_warning(warning->code, warning->detail);
	int dir_fd = AT_FDCWD;
	struct td_files files = td_files_in_folder(&dir_fd);
	struct td_payload payload = { .bundle = bundle, .files = &files };

	bool saved = destination->folder && td_succeeded(save(&payload, destination->folder));
	bool uploaded = destination->client && td_succeeded(upload(destination, &payload));
	TD_AUTO_FREE char *spare = NULL;
	if (!saved && !uploaded && !td_succeeded(save_in_new_folder(&payload, &spare)))
		return false;
	const char *folder = saved ? destination->folder : spare;
	if (folder && !uploaded && (destination->client || !destination->quiet))
		td_succeeded(suggest_push(destination, folder));
	return (saved || !destination->folder) && (uploaded || !destination->client);
}
