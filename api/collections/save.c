// From a collector to the store. The bundle goes in as an archive, the way that an upload does.
#include <fcntl.h>

#include "api/collections/state.h"
#include "base/log.h"
#include "store/unstored.h"
#include "trace/bundle/save.h"

static struct td_error *sink_ingest(void *ingest, const void *data, size_t size)
{
	return td_ingest_write(ingest, data, size);
}

static struct td_error *write_archive(const void *bundle, struct td_writer *out)
{
	int here = AT_FDCWD;
	struct td_files files = td_files_in_folder(&here);
	return td_save_archive(bundle, &files, &(struct td_save_options){ TD_TAR }, out);
}

static struct td_ingest_options options_of(const struct td_collection *collection, const char *key)
{
	return (struct td_ingest_options){ .kind = TD_INGEST_TRACE,
					   .name = collection->plan.name,
					   .tags = collection->plan.tags.items,
					   .tag_count = collection->plan.tags.count,
					   .idempotency_key = key };
}

static struct td_error *ingest_bundle(struct td_store *store,
				      const struct td_ingest_options *options,
				      const struct td_bundle *bundle, struct td_trace_record *ret)
{
	TD_CLEANUP(td_ingest_freep) struct td_ingest *ingest = NULL;
	TD_TRY(td_ingest_begin(store, options, &ingest));
	TD_AUTO_WRITER struct td_writer out = { .sink = sink_ingest, .context = ingest };
	TD_TRY(write_archive(bundle, &out));
	TD_TRY(td_writer_finish(&out));
	return td_ingest_finish_trace(ingest, ret);
}

// Says so if it was the daemon that ended the recording.
static struct td_error *explain_ending(struct td_collection *collection, struct td_bundle *bundle)
{
	TD_LOCK_COLLECTION(collection);
	if (collection->ending != TD_ENDING_KILL || bundle->recording.has_exit_status)
		return NULL;
	return td_warn(&bundle->warnings, "interrupted",
		       "the server was shut down while it recorded this trace");
}

void td_buffer_copy_deinit(struct td_buffer_copy *copy)
{
	td_bundle_deinit(&copy->bundle);
	td_scratch_deinit(&copy->scratch);
	*copy = (struct td_buffer_copy){ 0 };
}

static struct td_error *make_copy(struct td_collection *collection, struct td_buffer_copy *copy)
{
	td_buffer_copy_deinit(copy);
	TD_TRY(td_scratch_open(collection->store, &copy->scratch));
	td_collection_take_turn(collection);
	struct td_error *err =
		td_supervisor_snapshot(&collection->supervisor, copy->scratch.path, &copy->bundle);
	td_collection_end_turn(collection);
	TD_TRY(err);
	TD_TRY(explain_ending(collection, &copy->bundle));
	TD_TRY(td_project_attach(&collection->plan.project, &collection->plan.config,
				 copy->scratch.path, &copy->bundle));
	copy->is_made = true;
	return NULL;
}

struct td_error *td_collection_store(struct td_collection *collection, struct td_trace_record *ret)
{
	TD_CLEANUP(td_buffer_copy_deinit) struct td_buffer_copy copy = { 0 };
	TD_TRY(make_copy(collection, &copy));
	struct td_ingest_options options = options_of(collection, NULL);
	struct td_error *err = ingest_bundle(collection->store, &options, &copy.bundle, ret);
	return td_error_wrap(err, "cannot store the trace");
}

struct td_error *td_collection_store_last(struct td_collection *collection,
					  struct td_buffer_copy *copy, struct td_trace_record *ret)
{
	struct td_store *store = collection->store;
	if (copy->is_kept)
		return td_unstored_ingest(store, collection->id, ret);
	struct td_error *err = copy->is_made ? NULL : make_copy(collection, copy);
	if (err) {
		// A part of a copy must not keep the disk full.
		td_buffer_copy_deinit(copy);
		return err;
	}
	struct td_ingest_options options = options_of(collection, collection->id);
	err = ingest_bundle(store, &options, &copy->bundle, ret);
	if (!td_is_outage(err))
		return err;
	struct td_error *unkept = td_unstored_keep(store, &options, write_archive, &copy->bundle);
	if (!unkept) {
		td_buffer_copy_deinit(copy);
		copy->is_kept = true;
	}
	td_log_failure("cannot keep a recording on disk", unkept);
	return err;
}
