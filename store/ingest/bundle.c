// Uploads of a trace, to store or only to validate. A worker unpacks it into the stage.
#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "store/catalog/jobs.h"
#include "store/catalog/leases.h"
#include "store/catalog/modules.h"
#include "store/catalog/references.h"
#include "store/catalog/retention.h"
#include "store/catalog/traces.h"
#include "store/common/counts.h"
#include "store/core/describe.h"
#include "store/ingest/state.h"
#include "store/model/labels.h"

#include "store/core/files.h"
#include "trace/perf/kernel.h"

static struct td_error *copy_labels(struct td_bundle_ingest *bundle,
				    const struct td_ingest_options *options)
{
	TD_TRY(td_labels_check(options->name, options->tags, options->tag_count));
	TD_TRY(td_idempotency_key_check(options->idempotency_key));
	// A confined uploader has keys of its own: no client's key holds a newline.
	const struct td_uploader *uploader = &options->uploader;
	if (options->idempotency_key)
		TD_TRY_ALLOC(bundle->idempotency_key,
			     uploader->is_confined ? td_format("%s\n%s", uploader->token.text,
							       options->idempotency_key) :
						     strdup(options->idempotency_key));
	bundle->record.pinned = options->pinned;
	bundle->record.expires_at_ms = options->expires_at_ms;
	if (options->name)
		TD_TRY_ALLOC(bundle->record.name, strdup(options->name));
	TD_TRY(td_vec_resize(&bundle->record.tags, options->tag_count));
	for (size_t i = 0; i < options->tag_count; i++) {
		struct td_tag *tag = &bundle->record.tags.items[i];
		TD_TRY_ALLOC(tag->key, strdup(options->tags[i].key));
		TD_TRY_ALLOC(tag->value, strdup(options->tags[i].value ?: ""));
	}
	return NULL;
}

static struct td_error *check_queue(struct td_store *store)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	uint64_t queued = (uint64_t)td_catalog_count_needed_jobs(&tx);
	TD_TRY(td_tx_commit(&tx));
	if (queued < store->options.max_queued_jobs)
		return NULL;
	return td_error_new(TD_UNAVAILABLE,
			    "the queue of traces to index is at %" PRIu64
			    ", the limit that --max-queued-jobs sets; try again later",
			    store->options.max_queued_jobs);
}

struct td_error *td_bundle_ingest_begin(struct td_ingest *ingest,
					const struct td_ingest_options *options)
{
	TD_TRY(copy_labels(&ingest->bundle, options));
	if (options->kind == TD_INGEST_TRACE)
		TD_TRY(check_queue(ingest->store));
	struct td_upload_options upload = ingest->store->options.upload;
	upload.description = options->description;
	upload.description_may_be_alone = options->kind == TD_INGEST_VALIDATION;
	struct td_caller caller = td_store_caller(ingest->store, TD_WORK_UPLOAD, -1);
	return td_call_upload(&caller, ingest->stage.fd, &upload, &ingest->bundle.call);
}

static struct td_error *stage_files(struct td_stage *stage, struct td_bundle_ingest *bundle)
{
	struct td_blob description;
	TD_TRY(td_stage_add_text(stage, bundle->facts.description, &description));
	bundle->record.description = description.digest;
	// A dump is huge and mostly compressed, and questions read a kernel's files all over.
	stage->keeps_plain = bundle->facts.kernel_format;
	td_vec_each (file, &bundle->facts.files)
		TD_TRY(td_vec_push(&stage->blobs,
				   (struct td_blob){ file->digest, file->size_bytes }));
	return NULL;
}

static int64_t add_trace(struct td_tx *tx, const struct td_bundle_ingest *bundle,
			 const struct td_uploader *uploader)
{
	const struct td_upload_facts *facts = &bundle->facts;
	int64_t trace = td_catalog_add_trace(tx, &bundle->record, bundle->idempotency_key);
	if (*uploader->token.text)
		td_catalog_set_uploader(tx, trace, uploader->token.text);
	td_vec_each (file, &facts->files)
		td_catalog_refer(tx, trace, file->digest.hex);
	td_vec_each (stream, &facts->streams)
		td_catalog_add_stream(tx, trace, stream->id, stream->file.hex);
	td_catalog_add_trace_modules(tx, trace, facts->modules.items, facts->modules.count,
				     uploader);
	td_catalog_weigh_trace(tx, trace);
	td_catalog_queue_job(tx, trace, TD_PRIORITY_NEEDED);
	return trace;
}

// The key is looked up in the transaction that would add the trace, so retries may overlap.
static struct td_error *commit_trace(struct td_ingest *ingest, struct td_trace_record *stored)
{
	struct td_bundle_ingest *bundle = &ingest->bundle;
	TD_AUTO_TX struct td_tx tx = td_tx_begin(ingest->store->db, TD_TX_WRITE);
	bundle->record.created_at_ms = td_catalog_now_ms(&tx);
	int64_t trace = td_catalog_find_upload(&tx, bundle->idempotency_key);
	if (trace)
		td_catalog_keep_at_least(&tx, trace, &bundle->record);
	else
		trace = add_trace(&tx, bundle, &ingest->uploader);
	td_catalog_read_trace(&tx, trace, stored);
	// A description names every file by its digest.
	if (!tx.error && strcmp(stored->description.hex, bundle->record.description.hex) != 0)
		return td_error_new(
			TD_INVALID,
			"this Idempotency-Key came with the trace %s, which has other content; use a new key for each trace",
			stored->id.text);
	return td_stage_commit(&ingest->stage, &tx);
}

struct td_error *td_ingest_finish_trace(struct td_ingest *ingest, struct td_trace_record *ret)
{
	struct td_bundle_ingest *bundle = &ingest->bundle;
	struct td_trace_record *record = &bundle->record;
	TD_TRY(td_upload_call_finish(bundle->call, &bundle->facts));
	TD_TRY(td_describe_upload(&bundle->facts, record));
	TD_TRY(td_random_hex(sizeof(record->id.text) / 2, record->id.text));
	TD_TRY(stage_files(&ingest->stage, bundle));
	TD_TRY(td_stage_put(&ingest->stage));

	TD_AUTO_RECORD struct td_trace_record stored = { 0 };
	TD_TRY(commit_trace(ingest, &stored));
	td_wakeup_notify(&ingest->store->wakeup);
	bool is_new = strcmp(stored.id.text, record->id.text) == 0;
	if (is_new)
		td_count_upload(stored.size_bytes);
	td_log(TD_LOG_INFO, is_new ? "trace stored" : "upload repeated",
	       td_log_text("id", stored.id.text),
	       td_log_number("bytes", (int64_t)stored.size_bytes));
	*ret = td_trace_record_take(&stored);
	return NULL;
}

static struct td_error *warn_of_missing_modules(struct td_store *store,
						struct td_upload_facts *facts)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	// A kernel's many modules get one warning, as in indexing. These borrow their paths.
	TD_AUTO_VEC TD_VEC(struct td_module) drivers = { 0 };
	td_vec_each (module, &facts->modules) {
		if (module->file.hex[0] || !*module->system_path ||
		    td_catalog_find_module_file(&tx, module->build_id, TD_MODULE_EXECUTABLE,
						&(struct td_digest){ 0 }))
			continue;
		const struct td_module named = { .system_path = module->system_path };
		if (td_perf_is_kernel_module(&named))
			TD_TRY(td_vec_push(&drivers, named));
		else
			TD_TRY(td_warn(
				&facts->warnings, "missing-module",
				"%s is neither in the upload nor in the store, so its code would not decode",
				module->system_path));
	}
	const struct td_bundle bundle = { .modules = { .items = drivers.items,
						       .count = drivers.count } };
	TD_TRY(td_perf_warn_of_kernel_modules(&bundle, &facts->warnings));
	return td_tx_commit(&tx);
}

struct td_error *td_ingest_finish_validation(struct td_ingest *ingest, struct td_validation *ret)
{
	struct td_bundle_ingest *bundle = &ingest->bundle;
	TD_TRY(td_upload_call_finish(bundle->call, &bundle->facts));
	bool came_alone = !bundle->facts.files.count;
	// A dump seldom needs its vmlinux, and only indexing tells.
	if (!came_alone && !bundle->facts.kernel_format)
		TD_TRY(warn_of_missing_modules(ingest->store, &bundle->facts));
	TD_TRY(td_describe_upload(&bundle->facts, &bundle->record));
	*ret = (struct td_validation){ bundle->record.mode, &bundle->record.warnings };
	return NULL;
}

void td_bundle_ingest_deinit(struct td_bundle_ingest *bundle)
{
	td_upload_call_free(bundle->call);
	td_upload_facts_deinit(&bundle->facts);
	td_trace_record_deinit(&bundle->record);
	free(bundle->idempotency_key);
}
