// The rows that describe a trace. `trace` is always a td_trace_record's `row`.
#pragma once

#include "store/catalog/sql.h"
#include "store/model/record.h"
#include "trace/index/build.h"

// Adds a trace in the state "indexing", and gives its row. Of the record, this reads what an
// upload tells: nothing of the index or the state. The key may be NULL.
int64_t td_catalog_add_trace(struct td_tx *tx, const struct td_trace_record *record,
			     const char *idempotency_key);
void td_catalog_set_uploader(struct td_tx *tx, int64_t trace, const char *token_id);
void td_catalog_add_stream(struct td_tx *tx, int64_t trace, uint64_t owner, const char *digest);

// An unknown id fails the transaction with TD_NOT_FOUND.
int64_t td_catalog_find_trace(struct td_tx *tx, const char *id);
// Finds and reads in one step.
void td_catalog_get_trace(struct td_tx *tx, const char *id, struct td_trace_record *ret);
// 0 for an unknown key, or NULL.
int64_t td_catalog_find_upload(struct td_tx *tx, const char *idempotency_key);
// `ret` must be empty. Free it even after a failure.
void td_catalog_read_trace(struct td_tx *tx, int64_t trace, struct td_trace_record *ret);
bool td_catalog_find_stream(struct td_tx *tx, int64_t trace, uint64_t owner, struct td_digest *ret);
// Returns false if the page is empty, as it is for an unknown id.
bool td_catalog_list_threads(struct td_tx *tx, const char *id, struct td_page *page,
			     td_thread_visitor *visit, void *context);

// Fails with TD_BAD_ARGUMENT if the trace would have too many tags.
void td_catalog_patch_trace(struct td_tx *tx, int64_t trace, const struct td_trace_patch *patch);
void td_catalog_delete_trace(struct td_tx *tx, int64_t trace);

// `failure` may be NULL.
void td_catalog_set_state(struct td_tx *tx, int64_t trace, const char *state, const char *failure);

struct td_new_index {
	struct td_digest digest;
	uint64_t size_bytes;
	int version;
	int64_t code_version; // of the job that built it
	const struct td_index_summary *summary;
	const struct td_warnings *warnings;
	const struct td_findings *findings;
};

// Makes the trace "ready" with this index, and raises its revision if the numbering may differ
// from that of the one before. Does nothing if the trace was deleted.
void td_catalog_set_index(struct td_tx *tx, int64_t trace, const struct td_new_index *index);

struct td_digests {
	TD_VEC(struct td_digest) list;
};

// Each blob of a trace but its index.
void td_catalog_read_originals(struct td_tx *tx, int64_t trace, struct td_digests *ret);
