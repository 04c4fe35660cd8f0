#include "collector/translator/threads.h"

#define COMMAND_PROCESS 1

void td_translated_threads_init(struct td_translated_threads *threads)
{
	*threads = (struct td_translated_threads){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void td_translated_threads_deinit(struct td_translated_threads *threads)
{
	td_vec_each (thread, &threads->list) {
		td_packet_track_deinit(&(*thread)->track);
		free(*thread);
	}
	td_vec_free(&threads->list);
	td_map_free(&threads->by_tid);
	td_map_free(&threads->pids_by_process);
	td_map_free(&threads->tids_by_writer);
	td_map_free(&threads->taken_pids);
}

static struct td_error *add_process(struct td_translated_threads *threads, uint32_t process,
				    uint32_t pid)
{
	TD_TRY(td_map_put(&threads->taken_pids, pid, 0));
	return td_map_put(&threads->pids_by_process, process, pid);
}

struct td_error *td_translated_threads_reserve(struct td_translated_threads *threads, uint32_t pid)
{
	return add_process(threads, COMMAND_PROCESS, pid);
}

// As in the kernel, processes and threads draw on the same ids.
static uint32_t free_id(struct td_translated_threads *threads, uint32_t wanted)
{
	bool is_free = wanted && wanted < TD_FIRST_SPARE_ID &&
		       td_map_get(&threads->by_tid, wanted) == TD_NONE &&
		       td_map_get(&threads->taken_pids, wanted) == TD_NONE;
	return is_free ? wanted : TD_FIRST_SPARE_ID + threads->spare_ids_used++;
}

struct td_error *td_translated_threads_add(struct td_translated_threads *threads,
					   const struct td_thread_message *message, uint32_t slot,
					   struct td_frame_spool *spool,
					   struct td_translated_thread **ret)
{
	TD_LOCK(&threads->lock);
	uint32_t pid = td_map_get(&threads->pids_by_process, message->process);
	if (pid == TD_NONE) {
		pid = free_id(threads, message->pid);
		TD_TRY(add_process(threads, message->process, pid));
	}
	bool is_leader =
		message->tid == message->pid && td_map_get(&threads->by_tid, pid) == TD_NONE;
	uint32_t tid = is_leader ? pid : free_id(threads, message->tid);

	TD_AUTO_FREE struct td_translated_thread *thread = NULL;
	TD_TRY_ALLOC(thread, malloc(sizeof(*thread)));
	*thread = (struct td_translated_thread){ pid, tid, message->process, slot };
	td_packet_track_init(&thread->track, spool);
	TD_TRY(td_vec_reserve(&threads->list, 1));
	TD_TRY(td_map_put(&threads->tids_by_writer,
			  td_writer_of(message->process, slot, message->tid), tid));
	TD_TRY(td_map_put(&threads->by_tid, tid, (uint32_t)threads->list.count));
	*ret = threads->list.items[threads->list.count++] = TD_TAKE(thread);
	return NULL;
}

struct td_translated_thread *td_translated_threads_at(struct td_translated_threads *threads,
						      size_t index)
{
	TD_LOCK(&threads->lock);
	return threads->list.items[index];
}

size_t td_translated_threads_count(struct td_translated_threads *threads)
{
	TD_LOCK(&threads->lock);
	return threads->list.count;
}

struct td_translated_thread *td_translated_threads_find(struct td_translated_threads *threads,
							uint64_t tid)
{
	TD_LOCK(&threads->lock);
	uint32_t index = td_map_get(&threads->by_tid, tid);
	return index == TD_NONE ? NULL : threads->list.items[index];
}

uint32_t td_translated_threads_writer(struct td_translated_threads *threads, uint64_t writer)
{
	TD_LOCK(&threads->lock);
	uint32_t tid = td_map_get(&threads->tids_by_writer, writer);
	return tid == TD_NONE ? 0 : tid;
}
