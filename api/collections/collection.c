// A collection's lifetime, and the waits for its thread.
#include <errno.h>
#include <poll.h>

#include "api/collections/state.h"
#include "base/clock.h"

#define CLIENT_CHECK_MS 250

void td_collect_plan_deinit(struct td_collect_plan *plan)
{
	td_project_options_deinit(&plan->project);
	td_vec_free(&plan->tags);
	td_vec_free(&plan->words);
	td_vec_free(&plan->threads);
	json_object_put(TD_TAKE(plan->body));
}

struct td_error *td_collection_start(struct td_store *store, struct td_collect_plan *plan,
				     struct td_collection **ret)
{
	TD_AUTO_FREE struct td_collection *collection = NULL;
	TD_TRY_ALLOC(collection, malloc(sizeof(*collection)));
	*collection = (struct td_collection){ .store = store,
					      .plan = *plan,
					      .created_at_ms = td_wall_clock_ms(),
					      .references = 1,
					      .lock = PTHREAD_MUTEX_INITIALIZER,
					      .changed = PTHREAD_COND_INITIALIZER,
					      .is_running = true };
	TD_TRY(td_random_hex(sizeof(collection->id) / 2, collection->id));
	errno = pthread_create(&collection->thread, NULL, td_collection_run, collection);
	if (errno)
		return td_error_os("cannot start a thread for the collection");
	*plan = (struct td_collect_plan){ 0 };
	*ret = TD_TAKE(collection);
	return NULL;
}

struct td_collection *td_collection_get(struct td_collection *collection)
{
	collection->references++;
	return collection;
}

void td_collection_put(struct td_collection *collection)
{
	if (--collection->references)
		return;
	td_collection_end(collection, TD_ENDING_KILL);
	pthread_join(collection->thread, NULL);
	td_collect_plan_deinit(&collection->plan);
	td_vec_free(&collection->sources.list);
	td_error_free(collection->failure);
	free(collection);
}

const char *td_collection_id(const struct td_collection *collection)
{
	return collection->id;
}

bool td_collection_is_armed(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	return collection->is_armed;
}

bool td_collection_is_running(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	return collection->is_running;
}

void td_collection_end(struct td_collection *collection, enum td_collection_ending ending)
{
	TD_LOCK_COLLECTION(collection);
	collection->ending = TD_MAX(collection->ending, ending);
}

struct td_error *td_collection_failure(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	const struct td_error *failure = collection->failure;
	return failure ? td_error_new(failure->code, "%s", failure->message) : NULL;
}

static bool await_start(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	while (collection->state == TD_COLLECTION_STARTING)
		pthread_cond_wait(&collection->changed, &collection->lock);
	return collection->is_armed;
}

struct td_error *td_collection_await_armed(struct td_collection *collection)
{
	return await_start(collection) ? NULL : td_collection_failure(collection);
}

static bool has_hung_up(int client_fd)
{
	return poll(&(struct pollfd){ client_fd, POLLRDHUP }, 1, 0) > 0;
}

void td_collection_await_outcome(struct td_collection *collection, uint64_t timeout_ms,
				 int client_fd)
{
	uint64_t deadline_ms = td_monotonic_ms() + timeout_ms;
	TD_LOCK_COLLECTION(collection);
	while (collection->state < TD_COLLECTION_FINISHED && td_monotonic_ms() < deadline_ms &&
	       !has_hung_up(client_fd)) {
		struct timespec until = td_deadline_in(CLIENT_CHECK_MS);
		pthread_cond_clockwait(&collection->changed, &collection->lock, CLOCK_MONOTONIC,
				       &until);
	}
}

void td_collection_await_idle(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	while (collection->is_running)
		pthread_cond_wait(&collection->changed, &collection->lock);
}
