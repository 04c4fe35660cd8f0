#include "service/recording/destination.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "service/client/remote.h"
#include "service/input/folder.h"
#include "service/output/print.h"
#include "service/recording/respite.h"
#include "service/recording/signals.h"
#include "trace/bundle/save.h"

#define JOB_SERVER_TIMEOUT_MS 120000

struct td_error *td_destination_open(const struct td_arguments *arguments, bool is_in_job,
				     struct td_destination *ret)
{
	ret->is_in_job = is_in_job;
	ret->allowed_ms = td_option_number(arguments, "server-timeout") ?:
				  is_in_job				? JOB_SERVER_TIMEOUT_MS :
									  0;
	ret->fallback_folder = td_option_text(arguments, "fallback-dir");
	ret->summary_path = td_option_text(arguments, "summary") ?: getenv("GITHUB_STEP_SUMMARY");
	ret->quiet = td_option_flag(arguments, "quiet");
	TD_TRY(td_submission_read(arguments, &ret->submission));
	TD_TRY(td_submission_add_ci_tags(&ret->submission));
	const char *server = td_option_text(arguments, "push");
	if (server) {
		TD_TRY(td_client_new(server, "--push", td_option_text(arguments, "token"),
				     &ret->client));
		TD_TRY(td_client_trust(ret->client, td_option_text(arguments, "cacert")));
		td_client_set_patience(ret->client, td_option_number(arguments, "upload-timeout"),
				       td_signals_pending());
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

// The time for the server counts from the first upload.
static struct td_error *upload(struct td_destination *destination, const struct td_payload *payload,
			       char **ret_id)
{
	TD_TRY(td_respite_check(destination, TD_ERRAND_UPLOAD));
	uint64_t began_ms = td_monotonic_ms();
	if (destination->allowed_ms)
		td_client_set_deadline(destination->client,
				       began_ms + TD_MIN(destination->allowed_ms, UINT64_MAX / 2));
	destination->allowed_ms = 0;
	TD_AUTO_JSON struct json_object *stored = NULL;
	struct td_error *err =
		td_submission_send(&destination->submission, destination->client, payload, &stored);
	if (err) {
		td_respite_grant(destination, TD_ERRAND_UPLOAD, began_ms, err);
		return err;
	}
	TD_TRY_ALLOC(*ret_id, strdup(td_get_string(stored, "id")));
	td_print(stderr, "tracedepot: the trace is at %s" TD_TRACES_PATH "/%s",
		 td_client_url(destination->client), *ret_id);
	td_remote_print_link(destination->client, *ret_id);
	return NULL;
}

static struct td_error *save(const struct td_payload *payload, bool has_memory, const char *folder)
{
	TD_TRY(td_error_wrap(td_save_folder(payload->bundle, payload->files, has_memory, folder),
			     "cannot save the trace in '%s'", folder));
	td_print(stderr, "tracedepot: the trace is in %s%s", folder,
		 payload->bundle->recording.has_memory && !has_memory ? " without its memory" : "");
	return NULL;
}

// Whole, under TMPDIR, in a folder that only its owner can enter.
static struct td_error *save_privately(const struct td_payload *payload, char **ret)
{
	TD_CLEANUP(td_scratch_freep) char *folder = NULL;
	TD_TRY(td_scratch_new(&folder));
	TD_TRY(save(payload, true, folder));
	*ret = TD_TAKE(folder);
	return NULL;
}

// In `parent` or the current folder, where a CI job's artifacts are. Anyone who sees the job may
// read those, so memory stays out.
static struct td_error *save_in_new_folder(const struct td_payload *payload, const char *parent,
					   char **ret)
{
	char suffix[9];
	TD_TRY(td_random_hex(sizeof(suffix) / 2, suffix));
	TD_AUTO_FREE char *folder = NULL;
	TD_TRY_ALLOC(folder, td_format("%s%strace-%s", parent ?: "", parent ? "/" : "", suffix));
	struct td_error *err =
		td_folder_claim(folder, &(bool){ false }) ?: save(payload, false, folder);
	if (err)
		td_folder_remove(folder);
	else
		*ret = TD_TAKE(folder);
	return err;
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

bool td_destination_keep(struct td_destination *destination, const struct td_bundle *bundle,
			 struct td_kept *ret)
{
	td_vec_each (warning, &bundle->warnings.list)
		td_print_warning(warning->code, warning->detail);
	int dir_fd = AT_FDCWD;
	struct td_files files = td_files_in_folder(&dir_fd);
	struct td_payload payload = { .bundle = bundle, .files = &files };

	bool saved = destination->folder && ret->role == TD_KEPT_AS_ASKED &&
		     td_succeeded(save(&payload, true, destination->folder));
	bool uploaded = destination->client &&
			td_succeeded(td_error_wrap(upload(destination, &payload, &ret->id),
						   "the upload failed"));
	TD_AUTO_FREE char *with_memory = NULL;
	if (saved) {
		ret->folder = strdup(destination->folder);
	} else if (!uploaded && ret->role != TD_KEPT_IF_TAKEN) {
		if (!td_succeeded(save_in_new_folder(&payload, destination->fallback_folder,
						     &ret->folder)))
			td_succeeded(save_privately(&payload, &ret->folder));
		else if (bundle->recording.has_memory)
			td_succeeded(save_privately(&payload, &with_memory));
	}
	if (ret->folder && !uploaded && (destination->client || !destination->quiet))
		td_succeeded(suggest_push(destination, with_memory ?: ret->folder));
	return (uploaded || ret->folder) && (saved || !destination->folder) &&
	       (uploaded || !destination->client);
}

void td_kept_deinit(struct td_kept *kept)
{
	free(kept->id);
	free(kept->folder);
}
