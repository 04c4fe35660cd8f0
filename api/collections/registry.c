#include "api/collections/registry.h"

#include <pthread.h>

#include "base/text.h"
#include "store/unstored.h"

struct entry {
	uint64_t serial; // from 1; it serves as a cursor
	struct td_collection *collection;
};

struct td_collections {
	struct td_store *store;
	bool allowed;
	struct td_backlog *backlog;

	pthread_mutex_t lock; // guards what follows, and comes before a collection's own
	struct entry entries[TD_MAX_REMEMBERED_COLLECTIONS]; // oldest first
	size_t count;
	uint64_t last_serial;
	bool stopping;
};

struct td_error *td_collections_open(struct td_store *store, bool allow_collect,
				     struct td_collections **ret)
{
	TD_AUTO_FREE struct td_collections *collections = NULL;
	TD_TRY_ALLOC(collections, malloc(sizeof(*collections)));
	*collections =
		(struct td_collections){ store, allow_collect, .lock = PTHREAD_MUTEX_INITIALIZER };
	TD_TRY(td_backlog_start(store, &collections->backlog));
	*ret = TD_TAKE(collections);
	return NULL;
}

// Copies the entries, so that they can be used without the lock. The caller puts each collection.
static size_t copy_entries(struct td_collections *collections, struct entry *ret)
{
	pthread_mutex_lock(&collections->lock);
	size_t count = collections->count;
	for (size_t i = 0; i < count; i++) {
		ret[i] = collections->entries[i];
		td_collection_get(ret[i].collection);
	}
	pthread_mutex_unlock(&collections->lock);
	return count;
}

void td_collections_stop(struct td_collections *collections)
{
	pthread_mutex_lock(&collections->lock);
	collections->stopping = true;
	pthread_mutex_unlock(&collections->lock);

	struct entry entries[TD_MAX_REMEMBERED_COLLECTIONS];
	size_t count = copy_entries(collections, entries);
	for (size_t i = 0; i < count; i++)
		td_collection_end(entries[i].collection, TD_ENDING_KILL);
	for (size_t i = 0; i < count; i++) {
		td_collection_await_idle(entries[i].collection);
		td_collection_put(entries[i].collection);
	}
}

void td_collections_close(struct td_collections *collections)
{
	td_collections_stop(collections);
	for (size_t i = 0; i < collections->count; i++)
		td_collection_put(collections->entries[i].collection);
	td_backlog_free(collections->backlog);
	free(collections);
}

bool td_collections_are_allowed(const struct td_collections *collections)
{
	return collections->allowed;
}

static void forget(struct td_collections *collections, size_t index)
{
	struct entry *entry = &collections->entries[index];
	td_collection_put(entry->collection);
	memmove(entry, entry + 1, (--collections->count - index) * sizeof(*entry));
}

static struct td_error *make_room(struct td_collections *collections)
{
	size_t running = 0, oldest_idle = 0;
	for (size_t i = collections->count; i--;) {
		if (td_collection_is_running(collections->entries[i].collection))
			running++;
		else
			oldest_idle = i;
	}
	if (running >= TD_MAX_RUNNING_COLLECTIONS)
		return td_error_new(
			TD_UNAVAILABLE,
			"%d collections are running, which is the limit: wait for one to end, or delete one",
			TD_MAX_RUNNING_COLLECTIONS);
	if (collections->count == TD_MAX_REMEMBERED_COLLECTIONS)
		forget(collections, oldest_idle);
	return NULL;
}

static struct td_error *add_locked(struct td_collections *collections, struct td_collect_plan *plan,
				   struct td_collection **ret)
{
	if (collections->stopping)
		return td_error_new(TD_UNAVAILABLE, "the server is shutting down: try again");
	TD_TRY(make_room(collections));
	TD_TRY(td_collection_start(collections->store, plan, ret));
	collections->entries[collections->count++] =
		(struct entry){ ++collections->last_serial, td_collection_get(*ret) };
	return NULL;
}

struct td_error *td_collections_add(struct td_collections *collections,
				    struct td_collect_plan *plan, struct td_collection **ret)
{
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	pthread_mutex_lock(&collections->lock);
	struct td_error *err = add_locked(collections, plan, &collection);
	pthread_mutex_unlock(&collections->lock);
	TD_TRY(err);
	err = td_collection_await_armed(collection);
	if (err)
		td_collections_remove(collections, collection);
	else
		*ret = TD_TAKE(collection);
	return err;
}

struct td_error *td_collections_find(struct td_collections *collections, const char *id,
				     struct td_collection **ret)
{
	struct td_collection *found = NULL;
	pthread_mutex_lock(&collections->lock);
	for (size_t i = 0; i < collections->count && !found; i++) {
		struct td_collection *each = collections->entries[i].collection;
		if (td_text_equal(td_collection_id(each), id) && td_collection_is_armed(each))
			found = td_collection_get(each);
	}
	pthread_mutex_unlock(&collections->lock);
	if (!found && td_store_is_shared(collections->store))
		return td_error_new(
			TD_NOT_FOUND,
			"there is no collection \"%.80s\" on %s: a collection stays with the daemon that started it, so ask the one at its \"host\" directly, not through a load balancer; its traces are in /v1/traces on every daemon",
			id, td_this_host().nodename);
	if (!found)
		return td_error_new(
			TD_NOT_FOUND,
			"there is no collection \"%.80s\": the server remembers the last %d since it started, and their traces stay in /v1/traces",
			id, TD_MAX_REMEMBERED_COLLECTIONS);
	*ret = found;
	return NULL;
}

void td_collections_remove(struct td_collections *collections, struct td_collection *collection)
{
	td_collection_end(collection, TD_ENDING_DISCARD);
	td_collection_await_idle(collection);
	pthread_mutex_lock(&collections->lock);
	for (size_t i = collections->count; i--;)
		if (collections->entries[i].collection == collection)
			forget(collections, i);
	pthread_mutex_unlock(&collections->lock);
}

void td_collections_list(struct td_collections *collections, struct td_page *page,
			 td_collection_visitor *visit, void *context)
{
	struct entry entries[TD_MAX_REMEMBERED_COLLECTIONS];
	uint64_t written = 0, last_serial = 0;
	for (size_t i = copy_entries(collections, entries); i--;) {
		TD_AUTO_COLLECTION struct td_collection *collection = entries[i].collection;
		if ((page->cursor && entries[i].serial >= page->cursor) ||
		    !td_collection_is_armed(collection))
			continue;
		if (written == page->limit) {
			page->next_cursor = last_serial;
			continue;
		}
		td_collection_visit(collection, visit, context);
		written++;
		last_serial = entries[i].serial;
	}
}
