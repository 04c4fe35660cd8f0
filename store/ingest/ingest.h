// Uploads. The body streams to a worker as it arrives:
//
//     td_ingest_begin(), td_ingest_write() for each piece, one td_ingest_finish_*(),
//     td_ingest_free()
//
// One thread at a time may use an ingest. After a failure, only td_ingest_free() may follow.
#pragma once

#include "store/model/record.h"
#include "store/model/uploader.h"
#include "trace/symbols/elf.h"

struct td_ingest;
struct td_store;

enum td_ingest_kind {
	TD_INGEST_TRACE,      // whatever td_upload_read() takes
	TD_INGEST_VALIDATION, // the same, or a description alone; nothing is stored
	TD_INGEST_MODULE,     // an ELF or separate debug file
};

// Copied by td_ingest_begin(). Strings may be NULL.
struct td_ingest_options {
	enum td_ingest_kind kind;
	uint64_t declared_bytes; // the body's size, to refuse it early; 0 if unknown
	const char *description; // which of several in an archive
	struct td_uploader uploader;

	// For a trace.
	const char *name; // by default, that of the traced program
	const struct td_tag *tags;
	size_t tag_count;
	const char *idempotency_key;
	bool pinned;
	int64_t expires_at_ms; // 0 for no time of its own

	// For a module: both or neither. They attach it to the module that the trace has there.
	const char *trace_id, *system_path;
};

// Checks the options before any byte is sent. Fails with TD_UNAVAILABLE if too many uploads stay
// in progress.
TD_MUST_USE struct td_error *td_ingest_begin(struct td_store *store,
					     const struct td_ingest_options *options,
					     struct td_ingest **ret);

// Blocks while the worker is behind. Fails as soon as the worker refuses the upload.
TD_MUST_USE struct td_error *td_ingest_write(struct td_ingest *ingest, const void *data,
					     size_t size);

// Returns once the trace is durable. If its idempotency key is known, this stores nothing and
// gives the earlier trace, or fails with TD_INVALID if that had other content.
TD_MUST_USE struct td_error *td_ingest_finish_trace(struct td_ingest *ingest,
						    struct td_trace_record *ret);

// Its contents live as long as the ingest.
struct td_validation {
	const char *mode;
	const struct td_warnings *warnings;
};

TD_MUST_USE struct td_error *td_ingest_finish_validation(struct td_ingest *ingest,
							 struct td_validation *ret);

struct td_stored_module {
	char build_id[2 * TD_BUILD_ID_MAX_BYTES + 1]; // without a GNU one, LLDB's CRC
	bool has_gnu_build_id, has_code, has_debug_info;
	struct td_digest digest;
	uint64_t size_bytes;
	uint64_t reindexed_traces; // those that lacked it
};

// Returns once the file is durable, and the traces that lacked it are queued for indexing.
TD_MUST_USE struct td_error *td_ingest_finish_module(struct td_ingest *ingest,
						     struct td_stored_module *ret);

// Abandons the upload unless it was finished.
void td_ingest_free(struct td_ingest *ingest);
TD_DEFINE_CLEANUP(struct td_ingest, td_ingest_free)
