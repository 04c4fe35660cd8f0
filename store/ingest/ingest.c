#include "base/number.h"
#include "store/ingest/state.h"

static struct td_error *check_size(const struct td_store *store, uint64_t bytes)
{
	uint64_t limit = store->options.max_upload_bytes;
	if (bytes <= limit)
		return NULL;
	return td_error_new(TD_TOO_LARGE,
			    "the upload is larger than %s, the limit that --max-upload sets",
			    td_format_size(limit).text);
}

struct td_error *td_ingest_begin(struct td_store *store, const struct td_ingest_options *options,
				 struct td_ingest **ret)
{
	TD_TRY(check_size(store, options->declared_bytes));
	TD_CLEANUP(td_ingest_freep) struct td_ingest *ingest = NULL;
	TD_TRY_ALLOC(ingest, malloc(sizeof(*ingest)));
	*ingest = (struct td_ingest){ .store = store,
				      .kind = options->kind,
				      .uploader = options->uploader,
				      .module.fd = -1 };
	TD_TRY(td_stage_open(store, &ingest->stage));
	TD_TRY(options->kind == TD_INGEST_MODULE ? td_module_ingest_begin(ingest, options) :
						   td_bundle_ingest_begin(ingest, options));
	*ret = TD_TAKE(ingest);
	return NULL;
}

struct td_error *td_ingest_write(struct td_ingest *ingest, const void *data, size_t size)
{
	ingest->received_bytes += size;
	TD_TRY(check_size(ingest->store, ingest->received_bytes));
	if (ingest->kind == TD_INGEST_MODULE)
		return td_module_ingest_write(ingest, data, size);
	return td_upload_call_write(ingest->bundle.call, data, size);
}

void td_ingest_free(struct td_ingest *ingest)
{
	if (!ingest)
		return;
	td_bundle_ingest_deinit(&ingest->bundle);
	td_module_ingest_deinit(&ingest->module);
	// Last, when no worker writes there any more.
	td_stage_deinit(&ingest->stage);
	free(ingest);
}
