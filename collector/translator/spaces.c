#include "collector/translator/spaces.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "collector/translator/space_log.h"

// For the events and their bytes together.
#define MAX_LOG_BYTES (256U << 20)
// Also with five levels of page tables.
#define USER_SPACE_END ((uint64_t)1 << 57)

struct td_spaces {
	pthread_mutex_t lock;
	struct td_space_log log;
	struct td_map stay_by_process_and_space;
	uint64_t senseless; // messages
};

struct td_error *td_spaces_new(struct td_spaces **ret)
{
	TD_TRY_ALLOC(*ret, calloc(1, sizeof(**ret)));
	pthread_mutex_init(&(*ret)->lock, NULL);
	clock_gettime(CLOCK_REALTIME_COARSE, &(*ret)->log.start);
	return NULL;
}

void td_spaces_free(struct td_spaces *spaces)
{
	if (!spaces)
		return;
	td_vec_free(&spaces->log.stays);
	td_vec_free(&spaces->log.events);
	td_vec_free(&spaces->log.code);
	td_code_files_deinit(&spaces->log.files);
	td_map_free(&spaces->stay_by_process_and_space);
	pthread_mutex_destroy(&spaces->lock);
	free(spaces);
}

static struct td_error *drop(struct td_spaces *spaces)
{
	spaces->senseless++;
	return NULL;
}

// Each thread tells of its process's stay, which began with the earliest.
static struct td_error *add_thread(struct td_spaces *spaces, const void *body, size_t size)
{
	struct td_thread_message message = { 0 };
	size_t needed = offsetof(struct td_thread_message, parent_space) + sizeof(uint32_t);
	if (size < needed)
		return drop(spaces);
	memcpy(&message, body, needed);
	if (!message.process || message.parent_space >= message.space)
		return drop(spaces);
	__auto_type stays = &spaces->log.stays;
	struct td_stay stay = { message.tsc, message.process, message.pid, message.space,
				message.parent_space };
	uint64_t key = (uint64_t)stay.process << 32 | stay.space;
	uint32_t known = td_map_get(&spaces->stay_by_process_and_space, key);
	if (known == TD_NONE) {
		TD_TRY(td_vec_push(stays, stay));
		return td_map_put(&spaces->stay_by_process_and_space, key,
				  (uint32_t)stays->count - 1);
	}
	if (stay.tsc < stays->items[known].tsc)
		stays->items[known] = stay;
	return NULL;
}

static bool is_sensible(const struct td_space_event *event)
{
	return event->space && event->tsc && event->length && event->address < USER_SPACE_END &&
	       event->length <= USER_SPACE_END - event->address && event->offset <= INT64_MAX;
}

static bool has_room(struct td_space_log *log, const struct td_space_event *event)
{
	if (log->code.count + log->events.count * sizeof(*event) < MAX_LOG_BYTES)
		return true;
	log->lost_tsc = TD_MIN(log->lost_tsc ?: UINT64_MAX, event->tsc);
	return false;
}

static struct td_error *add_mapping(struct td_spaces *spaces, const char *body, size_t size)
{
	struct td_mapping_message message;
	char path[PATH_MAX];
	if (size <= sizeof(message))
		return drop(spaces);
	memcpy(&message, body, sizeof(message));
	size_t path_size = TD_MIN(size - sizeof(message), sizeof(path));
	memcpy(path, body + sizeof(message), path_size);
	struct td_space_event event = {
		.tsc = message.tsc,
		.address = message.address,
		.length = message.length,
		.offset = message.file_offset,
		.space = message.space,
		.file = TD_NONE,
		.kind = TD_MESSAGE_MAPPING,
		// As a byte, which may have any value.
		.is_replacement = body[offsetof(struct td_mapping_message, is_replacement)] != 0,
	};
	if (!is_sensible(&event) || !*path || !memchr(path, '\0', path_size))
		return drop(spaces);
	if (!has_room(&spaces->log, &event))
		return NULL;
	if (!td_text_equal(path, TD_VDSO_PATH))
		TD_TRY(td_code_files_find(&spaces->log.files, path, message.file, &event.file));
	return td_vec_push(&spaces->log.events, event);
}

static struct td_error *add_code(struct td_spaces *spaces, enum td_message_kind kind,
				 const char *body, size_t size)
{
	struct td_space_log *log = &spaces->log;
	struct td_code_message message;
	if (size < sizeof(message))
		return drop(spaces);
	memcpy(&message, body, sizeof(message));
	struct td_space_event event = { .tsc = message.tsc,
					.address = message.address,
					.length = message.length,
					.offset = log->code.count,
					.space = message.space,
					.kind = (uint8_t)kind };
	bool has_bytes = kind == TD_MESSAGE_CODE;
	if (!is_sensible(&event) || (has_bytes && event.length > size - sizeof(message)))
		return drop(spaces);
	if (!has_room(log, &event))
		return NULL;
	if (has_bytes) {
		TD_TRY(td_vec_reserve(&log->code, event.length));
		memcpy(log->code.items + log->code.count, body + sizeof(message), event.length);
		log->code.count += event.length;
	}
	return td_vec_push(&log->events, event);
}

static struct td_error *add_locked(struct td_spaces *spaces, enum td_message_kind kind,
				   const void *body, size_t size)
{
	switch (kind) {
	case TD_MESSAGE_THREAD:
	case TD_MESSAGE_EXEC:
		return add_thread(spaces, body, size);
	case TD_MESSAGE_MAPPING:
		return add_mapping(spaces, body, size);
	case TD_MESSAGE_UNMAP:
	case TD_MESSAGE_CODE:
		return add_code(spaces, kind, body, size);
	default:
		return drop(spaces);
	}
}

struct td_error *td_spaces_add(struct td_spaces *spaces, enum td_message_kind kind,
			       const void *body, size_t size)
{
	pthread_mutex_lock(&spaces->lock);
	struct td_error *err = add_locked(spaces, kind, body, size);
	pthread_mutex_unlock(&spaces->lock);
	return err;
}

static struct td_error *finish_locked(struct td_spaces *spaces, struct td_snapshot *snapshot,
				      const struct td_map *pids)
{
	struct td_warnings *warnings = &snapshot->bundle->warnings;
	if (spaces->senseless)
		TD_TRY(td_warn(warnings, "lost-mappings",
			       "the command overwrote %" PRIu64
			       " of the recorder's notes on where its code lies, so expect gaps",
			       spaces->senseless));
	if (spaces->log.lost_tsc)
		TD_TRY(td_warn(
			warnings, "lost-mappings",
			"the command generated or mapped more code than the %u MiB of notes that are kept, so the last is missing",
			MAX_LOG_BYTES >> 20));
	TD_TRY(td_snapshot_finish(snapshot, &spaces->log.files));
	return td_space_log_describe(&spaces->log, snapshot, pids);
}

struct td_error *td_spaces_finish(struct td_spaces *spaces, struct td_snapshot *snapshot,
				  const struct td_map *pids)
{
	pthread_mutex_lock(&spaces->lock);
	struct td_error *err = finish_locked(spaces, snapshot, pids);
	pthread_mutex_unlock(&spaces->lock);
	return err;
}
