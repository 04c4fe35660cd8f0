// The daemon's collections. They are kept in memory only. Thread-safe.
#pragma once

#include "api/collections/collection.h"

#define TD_MAX_RUNNING_COLLECTIONS 16
// Past this, the oldest that is no longer running is forgotten.
#define TD_MAX_REMEMBERED_COLLECTIONS 256

struct td_collections;

// The store must outlive them.
TD_MUST_USE struct td_error *td_collections_open(struct td_store *store, bool allow_collect,
						 struct td_collections **ret);

// The first step of a shutdown: refuses new collections, kills the commands, and returns once what
// was recorded is stored.
void td_collections_stop(struct td_collections *collections);

// Stops them too. No other call may be in progress.
void td_collections_close(struct td_collections *collections);
TD_DEFINE_CLEANUP(struct td_collections, td_collections_close)

bool td_collections_are_allowed(const struct td_collections *collections);

// Returns once tracing is armed. The caller deinitialises the plan, and puts the collection.
TD_MUST_USE struct td_error *td_collections_add(struct td_collections *collections,
						struct td_collect_plan *plan,
						struct td_collection **ret);

// The caller puts it.
TD_MUST_USE struct td_error *td_collections_find(struct td_collections *collections, const char *id,
						 struct td_collection **ret);

// Kills its command and waits for that, drops what is not stored yet, and forgets it.
void td_collections_remove(struct td_collections *collections, struct td_collection *collection);

// Visits the collections of one page, newest first.
void td_collections_list(struct td_collections *collections, struct td_page *page,
			 td_collection_visitor *visit, void *context);
