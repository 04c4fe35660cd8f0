// What requests do with a collector that is recording.
#include "api/collections/state.h"
#include "base/log.h"

void td_collection_take_turn(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	uint64_t turn = collection->next_turn++;
	while (collection->current_turn != turn)
		pthread_cond_wait(&collection->changed, &collection->lock);
}

void td_collection_end_turn(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	collection->current_turn++;
	pthread_cond_broadcast(&collection->changed);
}

static struct td_error *admit_guest(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	if (collection->state != TD_COLLECTION_RECORDING)
		return td_error_new(
			TD_CONFLICT,
			"the collection %s is no longer recording: its traceId names what was stored",
			collection->id);
	collection->guests++;
	return NULL;
}

static void dismiss_guest(struct td_collection *collection)
{
	TD_LOCK_COLLECTION(collection);
	collection->guests--;
	pthread_cond_broadcast(&collection->changed);
}

static struct td_error *borrow_collector(struct td_collection *collection)
{
	TD_TRY(admit_guest(collection));
	td_collection_take_turn(collection);
	return NULL;
}

// Passes `result` through.
static struct td_error *return_collector(struct td_collection *collection, struct td_error *result)
{
	td_collection_end_turn(collection);
	dismiss_guest(collection);
	return result;
}

void td_collection_note_sources(struct td_collection *collection)
{
	struct td_collect_sources sources = { 0 };
	struct td_error *err = td_collector_list(collection->supervisor.collector, &sources);
	if (err) {
		td_log_failure("cannot list a collection's threads", err);
		td_vec_free(&sources.list);
		return;
	}
	TD_LOCK_COLLECTION(collection);
	td_vec_free(&collection->sources.list);
	collection->sources = sources;
}

// Brings `sources` up to date for a request. It does nothing once the recording is over.
static void refresh(struct td_collection *collection)
{
	struct td_error *over = borrow_collector(collection);
	if (!over) {
		td_collection_note_sources(collection);
		return_collector(collection, NULL);
	}
	td_error_free(over);
}

void td_collection_visit(struct td_collection *collection, td_collection_visitor *visit,
			 void *context)
{
	refresh(collection);
	TD_LOCK_COLLECTION(collection);
	struct td_collection_status status = {
		.id = collection->id,
		.plan = &collection->plan,
		.settings = &collection->settings,
		.sources = &collection->sources,
		.created_at_ms = collection->created_at_ms,
		.is_tracing = collection->state == TD_COLLECTION_RECORDING,
		.has_finished = collection->state == TD_COLLECTION_FINISHED,
		.has_failed = collection->state == TD_COLLECTION_FAILED,
		.timed_out = collection->timed_out,
		.failure = collection->failure ? collection->failure->message : NULL,
		.wait_status = collection->has_wait_status ? &collection->wait_status : NULL,
		.trace_id = *collection->trace_id.text ? collection->trace_id.text : NULL,
		.snapshot_id = *collection->snapshot_id.text ? collection->snapshot_id.text : NULL,
	};
	visit(context, &status);
}

struct td_error *td_collection_snapshot(struct td_collection *collection,
					struct td_trace_record *ret)
{
	TD_TRY(admit_guest(collection));
	struct td_error *err = td_collection_store(collection, ret);
	dismiss_guest(collection);
	TD_TRY(err);
	TD_LOCK_COLLECTION(collection);
	collection->snapshot_id = ret->id;
	return NULL;
}

static struct td_error *find_main_thread(struct td_collection *collection, uint64_t *ret_tid)
{
	refresh(collection);
	TD_LOCK_COLLECTION(collection);
	td_vec_each (source, &collection->sources.list) {
		if (!source->is_cpu && source->id == source->pid) {
			*ret_tid = source->id;
			return NULL;
		}
	}
	return td_error_new(TD_NOT_FOUND,
			    "the collection traces no main thread: name one of its threads");
}

struct td_error *td_collection_read(struct td_collection *collection, bool is_cpu, uint64_t id,
				    enum td_data_kind kind, uint64_t offset, uint64_t size,
				    struct td_writer *out)
{
	if (!is_cpu && !id)
		TD_TRY(find_main_thread(collection, &id));
	TD_TRY(borrow_collector(collection));
	return return_collector(collection, td_collector_read(collection->supervisor.collector,
							      is_cpu, id, kind, offset, size, out));
}

struct td_error *td_collection_add_thread(struct td_collection *collection,
					  const struct td_thread_request *thread)
{
	TD_TRY(borrow_collector(collection));
	return return_collector(collection,
				td_collector_add_thread(collection->supervisor.collector, thread));
}

struct td_error *td_collection_stop_thread(struct td_collection *collection, uint64_t tid)
{
	TD_TRY(borrow_collector(collection));
	return return_collector(collection,
				td_collector_stop(collection->supervisor.collector, tid));
}
