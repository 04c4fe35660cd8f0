// An upload in progress. ingest.c sends each call to bundle.c or module.c.
#pragma once

#include "store/core/stage.h"
#include "store/ingest/ingest.h"

struct td_bundle_ingest {
	struct td_upload_call *call;
	struct td_upload_facts facts;
	struct td_trace_record record; // at first, only what the options asked for
	char *idempotency_key;
};

struct td_module_ingest {
	int fd;
	struct td_hash *hash;
	char *trace_id, *system_path;
};

struct td_ingest {
	struct td_store *store;
	enum td_ingest_kind kind;
	struct td_uploader uploader;
	uint64_t received_bytes;
	struct td_stage stage;
	struct td_bundle_ingest bundle;
	struct td_module_ingest module;
};

TD_MUST_USE struct td_error *td_bundle_ingest_begin(struct td_ingest *ingest,
						    const struct td_ingest_options *options);
void td_bundle_ingest_deinit(struct td_bundle_ingest *bundle);

TD_MUST_USE struct td_error *td_module_ingest_begin(struct td_ingest *ingest,
						    const struct td_ingest_options *options);
TD_MUST_USE struct td_error *td_module_ingest_write(struct td_ingest *ingest, const void *data,
						    size_t size);
void td_module_ingest_deinit(struct td_module_ingest *module);
