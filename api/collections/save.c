// From a collector to the store. The bundle goes in as an archive, the way that an upload does.
#include <fcntl.h>

#include "api/collections/state.h"
#include "store/ingest.h"
#include "store/scratch.h"
#include "trace/bundle/save.h"

static struct td_error *sink_ingest(void *ingest, const void *data, size_t size)
{
	return td_ingest_write(ingest, data, size);
}

static struct td_error *ingest_bundle(const struct td_collection *collection,
				      const struct td_bundle *bundle, struct td_trace_record *ret)
{
	struct td_ingest_options options = { .kind = TD_INGEST_TRACE,
					     .name = collection->plan.name,
					     .tags = collection->plan.tags.items,
					     .tag_count = collection->plan.tags.count };
	TD_CLEANUP(td_ingest_freep) struct td_ingest *ingest = NULL;
	TD_TRY(td_ingest_begin(collection->store, &options, &ingest));
	int here = AT_FDCWD;
	struct td_files files = td_files_in_folder(&here);
	TD_AUTO_WRITER struct td_writer out = { .sink = sink_ingest, .context = ingest };
	TD_TRY(td_save_archive(bundle, &files, &(struct td_save_options){ TD_TAR }, &out));
	TD_TRY(td_writer_finish(&out));
	return td_ingest_finish_trace(ingest, ret);
}

// Says so if it was the daemon that ended the recording.
static struct td_error *explain_ending(struct td_collection *collection, struct td_bundle *bundle)
{
	TD_LOCK_COLLECTION(collection);
	bundle->recording.timed_out = collection->timed_out;
	if (collection->ending != TD_ENDING_KILL || bundle->recording.has_exit_status)
		return NULL;
	return td_warn(&bundle->warnings, "interrupted",
		       "the server was shut down while it recorded this trace");
}

struct td_error *td_collection_store(struct td_collection *collection, struct td_trace_record *ret)
{
	TD_CLEANUP(td_scratch_deinit) struct td_scratch scratch = { 0 };
	TD_TRY(td_scratch_open(collection->store, &scratch));
	TD_CLEANUP(td_bundle_deinit) struct td_bundle bundle = { 0 };
	td_collection_take_turn(collection);
	struct td_error *err = td_collector_snapshot(collection->collector, scratch.path, &bundle);
	td_collection_end_turn(collection);
	TD_TRY(err);
	TD_TRY(explain_ending(collection, &bundle));
	return td_error_wrap(ingest_bundle(collection, &bundle, ret), "cannot store the trace");
}
