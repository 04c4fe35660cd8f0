// Recordings that the store could not take, kept in the data folder until it can. Unlike an upload,
// a collection has no client that could send it again.
//
// Each has a key of letters and digits, which is also its Idempotency-Key. So it is stored once,
// even if a try that seemed to fail did not.
#pragma once

#include "base/writer.h"
#include "store/ingest/ingest.h"

// Writes an archive that an upload could be.
typedef struct td_error *td_archive_writer(const void *context, struct td_writer *out);

// Whether the store may take later what it refused so.
static inline bool td_is_outage(const struct td_error *err)
{
	return err && (err->code == TD_UNAVAILABLE || err->code == TD_NO_SPACE);
}

// Durably. Of the options, it keeps the name, the tags and the key.
TD_MUST_USE struct td_error *td_unstored_keep(struct td_store *store,
					      const struct td_ingest_options *options,
					      td_archive_writer *write, const void *context);

// Makes it a trace, and then drops it.
TD_MUST_USE struct td_error *td_unstored_ingest(struct td_store *store, const char *key,
						struct td_trace_record *ret);

void td_unstored_drop(struct td_store *store, const char *key);

// A thread that stores what an earlier run left. Start it before anything new is kept.
struct td_backlog;

TD_MUST_USE struct td_error *td_backlog_start(struct td_store *store, struct td_backlog **ret);
// Waits for the try that is under way.
void td_backlog_free(struct td_backlog *backlog);
