// tracedepot pull
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "service/client/producer.h"
#include "service/client/remote.h"
#include "service/commands/commands.h"
#include "service/input/folder.h"
#include "service/output/print.h"
#include "service/output/progress.h"
#include "trace/kernel/export.h"
#include "trace/kernel/flight/folder.h"

#define DAT_FORMAT "trace.dat"

struct download {
	const struct td_remote_trace *trace;
	const char *format;
	const struct td_arguments *arguments;
};

struct meter {
	struct td_progress progress;
	struct td_writer *out;
};

static struct td_error *on_received(void *context, const void *data, size_t size)
{
	struct meter *meter = context;
	td_progress_add(&meter->progress, size);
	td_write(meter->out, data, size);
	return td_writer_finish(meter->out);
}

static struct td_error *fetch(void *context, struct td_writer *out)
{
	const struct download *download = context;
	bool is_dat = td_text_equal(download->format, DAT_FORMAT);
	TD_AUTO_WRITER struct td_writer target = { 0 };
	td_writef(&target, TD_TRACES_PATH "/%s/%s?format=%s", download->trace->id,
		  is_dat ? "tracing" : "bundle", download->format);
	if (td_option_flag(download->arguments, "compact") && !is_dat)
		td_write_text(&target, "&compact=true");
	static const char *const part_options[] = { "tid", "start", "count" };
	for (size_t i = 0; i < TD_COUNT(part_options); i++) {
		const char *value = td_option_text(download->arguments, part_options[i]);
		if (!value)
			continue;
		td_writef(&target, "&%s=", part_options[i]);
		td_target_escape(&target, value);
	}
	TD_TRY(td_writer_finish(&target));
	struct meter meter = { td_progress_begin("Downloading", 0), out };
	TD_AUTO_WRITER struct td_writer metered = { .sink = on_received, .context = &meter };
	struct td_error *err = td_client_call(download->trace->client,
					      &(struct td_call){ .target = target.data }, &metered);
	td_progress_end(&meter.progress);
	return err;
}

static struct td_error *fetch_to_fd(struct download *download, int fd)
{
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	return fetch(download, &out);
}

static struct td_error *pull_archive(struct download *download, const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0 && errno == EEXIST)
		return td_error_new(TD_CONFLICT, "'%s' exists: remove it, or name a new file",
				    path);
	if (fd < 0)
		return td_error_os("cannot create '%s'", path);
	struct td_error *err = fetch_to_fd(download, fd);
	if (close(fd) < 0 && !err)
		err = td_error_os("cannot write '%s'", path);
	if (err)
		unlink(path);
	else
		td_print(stdout, "%s", path);
	return err;
}

static struct td_error *fetch_and_extract(struct download *download, const char *path)
{
	struct td_body body = { fetch, download };
	struct td_producer producer;
	TD_TRY(td_producer_start(&body, &producer));
	TD_CLEANUP(td_error_freep) struct td_error *err = td_folder_extract(path, producer.read_fd);
	// A tar file can look complete though the transfer breaks off, so wait for its verdict.
	for (char rest[4096]; !err && td_producer_read(&producer, rest, sizeof(rest)) > 0;)
		continue;
	// A failed transfer is the cause of whatever the unpacking made of it.
	TD_TRY(td_producer_stop(&producer));
	return TD_TAKE(err);
}

// What to open in a folder that was downloaded.
static const char *main_file(const char *path)
{
	TD_AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (faccessat(fd, TD_SAVED_DUMP, F_OK, 0) == 0)
		return TD_SAVED_DUMP;
	return faccessat(fd, TD_FLIGHT_FOLDER, F_OK, 0) == 0 ? TD_FLIGHT_FOLDER : "trace.json";
}

static struct td_error *pull_folder(struct download *download, const char *path)
{
	bool created = false;
	TD_TRY(td_folder_claim(path, &created));
	struct td_error *err = fetch_and_extract(download, path);
	if (!err) {
		td_print(stdout, "%s%s%s", path, td_ends_with(path, "/") ? "" : "/",
			 main_file(path));
		return NULL;
	}
	td_folder_clear(path);
	if (created)
		rmdir(path);
	return err;
}

// NULL for a folder.
static const char *archive_format(const char *path)
{
	static const struct {
		const char *suffix, *format;
	} formats[] = {
		{ ".tar", "tar" },	   { ".tar.gz", "tar.gz" }, { ".tgz", "tar.gz" },
		{ ".tar.zst", "tar.zst" }, { ".zip", "zip" },	    { ".dat", DAT_FORMAT },
	};
	for (size_t i = 0; i < TD_COUNT(formats); i++)
		if (td_ends_with(path, formats[i].suffix))
			return formats[i].format;
	return NULL;
}

// Other users of this machine must not read a dump, or a program's memory.
static struct td_error *keep_memory_private(const struct td_remote_trace *trace)
{
	TD_AUTO_JSON struct json_object *record = NULL;
	TD_TRY(td_remote_get(trace->client, trace->id, "", &record));
	bool has_memory = td_get_bool(td_get_member(record, "recording", json_type_object),
				      "hasMemory", false);
	if (has_memory || td_text_equal(td_get_string(record, "kind") ?: "", "kernel-dump"))
		umask(S_IRWXG | S_IRWXO);
	if (has_memory)
		td_print(
			stderr,
			"tracedepot: the trace has memory, which may hold secrets; it comes with the whole trace, to a token with the scope 'memory'");
	return NULL;
}

static struct td_error *pull(const struct td_arguments *arguments)
{
	TD_CLEANUP(td_remote_trace_close) struct td_remote_trace trace = { 0 };
	TD_TRY(td_remote_trace_open(arguments, arguments->operands.items[0], &trace));
	const char *path = arguments->operands.count > 1 ? arguments->operands.items[1] : trace.id;
	const char *format = archive_format(path);
	bool is_piped = td_text_equal(path, "-");
	if (!format && !is_piped && td_is_archive_name(path))
		return td_error_new(TD_BAD_ARGUMENT,
				    "cannot write '%s': name a .tar, .tar.gz, .tar.zst or .zip",
				    path);
	if (is_piped && isatty(STDOUT_FILENO))
		return td_error_new(TD_BAD_ARGUMENT,
				    "'-' writes an archive to a pipe, not a terminal");
	TD_TRY(keep_memory_private(&trace));
	struct download download = { &trace, format ?: is_piped ? "tar" : "tar.zst", arguments };
	if (is_piped)
		return fetch_to_fd(&download, STDOUT_FILENO);
	return format ? pull_archive(&download, path) : pull_folder(&download, path);
}

static const struct td_option options[] = {
	{ "compact", NULL, "leave out the CPUs and switch records that no listed process used",
	  TD_OPTION_FLAG },
	{ "tid", "TID", "save only this thread; with --start or --count, the default is main" },
	{ "start", "INDEX",
	  "save only from this instruction on; a negative one counts from the end" },
	{ "count", "N", "save only this many instructions, and the rest of their segments" },
	TD_REMOTE_OPTIONS,
	{ 0 },
};

const struct td_command td_pull_command = {
	.name = "pull",
	.operands = "TRACE [DIR]",
	.min_operands = 1,
	.max_operands = 2,
	.summary = "Download a trace as a bundle that LLDB loads",
	.details =
		"TRACE is an id or a URL. DIR must be new or empty, and is named after the id by\n"
		"default. A name that ends in .tar, .tar.gz, .tar.zst or .zip gets an archive, and\n"
		"- sends a tar file to standard output. One that ends in .dat gets the ftrace events\n"
		"of a kernel trace, for trace-cmd. A whole kernel dump takes the scope admin.\n\n"
		"  lldb -o \"trace load $(tracedepot pull 5f0c2a917be4d803)\"\n",
	.options = options,
	.run = pull,
};
