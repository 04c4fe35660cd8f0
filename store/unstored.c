// "unstored/KEY" is a line of JSON with the name and the tags, and then the archive.
#include "store/unstored.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/json_get.h"
#include "base/log.h"
#include "base/text.h"
#include "store/common/disk.h"
#include "store/core/state.h"
#include "store/repository/layout.h"
#include "store/scratch.h"

#define RETRY_PAUSE_MS 5000

TD_DEFINE_CLEANUP(FILE, fclose)

struct path {
	char text[sizeof(TD_UNSTORED_NAME "/") + NAME_MAX];
};

static struct path path_of(const char *key)
{
	struct path path;
	snprintf(path.text, sizeof(path.text), TD_UNSTORED_NAME "/%s", key);
	return path;
}

static void write_labels(struct td_writer *out, const struct td_ingest_options *options)
{
	struct td_json json = { out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "name", options->name);
	td_json_begin_array(&json, "tags");
	for (size_t i = 0; i < options->tag_count; i++) {
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "key", options->tags[i].key);
		td_json_string(&json, "value", options->tags[i].value);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_end_object(&json);
}

struct td_error *td_unstored_keep(struct td_store *store, const struct td_ingest_options *options,
				  td_archive_writer *write, const void *context)
{
	const char *key = options->idempotency_key;
	TD_CLEANUP(td_scratch_deinit) struct td_scratch scratch = { 0 };
	TD_TRY(td_scratch_open(store, &scratch));
	TD_AUTO_CLOSE int scratch_fd = -1;
	TD_TRY(td_disk_open_folder(AT_FDCWD, scratch.path, &scratch_fd));
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_disk_create(scratch_fd, key, &fd));
	TD_AUTO_WRITER struct td_writer out = { .sink = td_sink_fd, .context = &fd };
	write_labels(&out, options);
	TD_TRY(write(context, &out));
	TD_TRY(td_writer_finish(&out));
	TD_TRY(td_disk_sync(scratch_fd, key));

	TD_AUTO_CLOSE int folder_fd = -1;
	TD_TRY(td_disk_open_folder(store->folder_fd, TD_UNSTORED_NAME, &folder_fd));
	TD_TRY(td_disk_move(scratch_fd, key, folder_fd, key));
	return td_disk_sync(folder_fd, ".");
}

static struct td_error *begin_ingest(struct td_store *store, const char *key, FILE *file,
				     struct td_ingest **ret)
{
	TD_AUTO_FREE char *line = NULL;
	if (getline(&line, &(size_t){ 0 }, file) < 0)
		return td_error_new(TD_INVALID, "cannot read %s", path_of(key).text);
	TD_AUTO_JSON struct json_object *labels = json_tokener_parse(line);
	struct json_object *list = td_get_member(labels, "tags", json_type_array);
	struct td_tag tags[TD_MAX_TAGS];
	size_t count = td_get_length(list);
	if (!list || count > TD_MAX_TAGS)
		return td_error_new(TD_INVALID, "%s is damaged", path_of(key).text);
	for (size_t i = 0; i < count; i++) {
		struct json_object *tag = json_object_array_get_idx(list, i);
		tags[i] = (struct td_tag){ .key = td_get_string(tag, "key") ?: "",
					   .value = td_get_string(tag, "value") };
	}
	struct td_ingest_options options = { .kind = TD_INGEST_TRACE,
					     .name = td_get_string(labels, "name"),
					     .tags = tags,
					     .tag_count = count,
					     .idempotency_key = key };
	return td_ingest_begin(store, &options, ret);
}

struct td_error *td_unstored_ingest(struct td_store *store, const char *key,
				    struct td_trace_record *ret)
{
	TD_AUTO_CLOSE int fd = openat(store->folder_fd, path_of(key).text, O_RDONLY | O_CLOEXEC);
	TD_CLEANUP(fclosep) FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	if (!file)
		return td_error_os("cannot open %s", path_of(key).text);
	td_take_fd(&fd);
	TD_CLEANUP(td_ingest_freep) struct td_ingest *ingest = NULL;
	TD_TRY(begin_ingest(store, key, file, &ingest));
	char buffer[64 << 10];
	while (!feof(file)) {
		size_t size = fread(buffer, 1, sizeof(buffer), file);
		if (ferror(file))
			return td_error_os("cannot read %s", path_of(key).text);
		TD_TRY(td_ingest_write(ingest, buffer, size));
	}
	TD_TRY(td_ingest_finish_trace(ingest, ret));
	td_unstored_drop(store, key);
	return NULL;
}

void td_unstored_drop(struct td_store *store, const char *key)
{
	td_log_failure("cannot remove a kept recording",
		       td_disk_remove(store->folder_fd, path_of(key).text));
}

struct td_backlog {
	struct td_store *store;
	struct dirent **files;
	int count;
	pthread_t thread;
	sem_t stop;
};

// Returns false once it is told to stop.
static bool rest(struct td_backlog *backlog, uint64_t pause_ms)
{
	struct timespec until = td_deadline_in(pause_ms);
	return sem_clockwait(&backlog->stop, CLOCK_MONOTONIC, &until) < 0;
}

// What is refused for good stays in the folder, for the operator and the next start.
static void *store_backlog(void *context)
{
	struct td_backlog *backlog = context;
	uint64_t pause_ms = 0;
	for (int i = 0; i < backlog->count && rest(backlog, pause_ms);) {
		const char *key = backlog->files[i]->d_name;
		TD_AUTO_RECORD struct td_trace_record trace = { 0 };
		struct td_error *err = td_unstored_ingest(backlog->store, key, &trace);
		if (!err)
			td_log(TD_LOG_INFO, "collection ended", td_log_text("id", key),
			       td_log_text("trace", trace.id.text));
		pause_ms = td_is_outage(err) ? RETRY_PAUSE_MS : 0;
		i += !pause_ms;
		td_log_failure("cannot store a kept recording",
			       td_error_wrap(err, "%s", path_of(key).text));
	}
	return NULL;
}

static int is_visible(const struct dirent *file)
{
	return file->d_name[0] != '.';
}

static void free_list(struct td_backlog *backlog)
{
	for (int i = 0; i < backlog->count; i++)
		free(backlog->files[i]);
	free(backlog->files);
	free(backlog);
}

struct td_error *td_backlog_start(struct td_store *store, struct td_backlog **ret)
{
	struct td_backlog *backlog;
	TD_TRY_ALLOC(backlog, malloc(sizeof(*backlog)));
	*backlog = (struct td_backlog){ store };
	sem_init(&backlog->stop, 0, 0);
	backlog->count =
		scandirat(store->folder_fd, TD_UNSTORED_NAME, &backlog->files, is_visible, NULL);
	if (backlog->count >= 0 || errno == ENOENT)
		errno = pthread_create(&backlog->thread, NULL, store_backlog, backlog);
	if (errno) {
		struct td_error *err =
			td_error_os("cannot resume the recordings in " TD_UNSTORED_NAME "/");
		free_list(backlog);
		return err;
	}
	*ret = backlog;
	return NULL;
}

void td_backlog_free(struct td_backlog *backlog)
{
	sem_post(&backlog->stop);
	pthread_join(backlog->thread, NULL);
	sem_destroy(&backlog->stop);
	free_list(backlog);
}
