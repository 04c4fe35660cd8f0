// Uploads of one ELF file. The daemon only writes and hashes it; a worker looks inside.
#include "base/log.h"
#include "store/catalog/modules.h"
#include "store/catalog/traces.h"
#include "store/common/disk.h"
#include "store/core/files.h"
#include "store/ingest/state.h"

#define MODULE_FILE "module"

static struct td_error *check_target(struct td_store *store, const char *id,
				     const char *system_path)
{
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_require_module(&tx, td_catalog_find_trace(&tx, id), system_path);
	return td_tx_commit(&tx);
}

struct td_error *td_module_ingest_begin(struct td_ingest *ingest,
					const struct td_ingest_options *options)
{
	struct td_module_ingest *module = &ingest->module;
	if (options->trace_id) {
		TD_TRY(check_target(ingest->store, options->trace_id, options->system_path));
		TD_TRY_ALLOC(module->trace_id, strdup(options->trace_id));
		TD_TRY_ALLOC(module->system_path, strdup(options->system_path));
	}
	TD_TRY(td_hash_new(&module->hash));
	return td_disk_create(ingest->stage.fd, MODULE_FILE, &module->fd);
}

struct td_error *td_module_ingest_write(struct td_ingest *ingest, const void *data, size_t size)
{
	struct td_module_ingest *module = &ingest->module;
	td_hash_update(module->hash, data, size);
	return td_write_all(module->fd, data, size);
}

static struct td_error *inspect(struct td_ingest *ingest, struct td_module_facts *facts)
{
	struct td_caller caller = td_store_caller(ingest->store, TD_WORK_UPLOAD, -1);
	TD_TRY(td_call_inspect(&caller, ingest->module.fd, facts));
	if (!facts->is_x86)
		return td_error_new(TD_INVALID,
				    "the file is not for x86, so no PT trace can have run it");
	if (!facts->has_code && !facts->has_debug_info)
		return td_error_new(
			TD_INVALID,
			"the file has neither loadable code nor debug information; send an executable, a shared library or the debug file of one");
	return NULL;
}

static struct td_error *commit_module(struct td_ingest *ingest, struct td_stored_module *stored)
{
	const struct td_module_ingest *module = &ingest->module;
	struct td_module_file file = {
		.build_id = stored->build_id,
		.digest = stored->digest,
		.has_code = stored->has_code,
		.has_debug_info = stored->has_debug_info,
		.kept = stored->has_gnu_build_id || !module->trace_id,
	};
	TD_AUTO_TX struct td_tx tx = td_tx_begin(ingest->store->db, TD_TX_WRITE);
	stored->reindexed_traces = td_catalog_add_module_file(&tx, &file, &ingest->uploader);
	if (module->trace_id)
		stored->reindexed_traces +=
			td_catalog_attach_module(&tx, td_catalog_find_trace(&tx, module->trace_id),
						 module->system_path, &file);
	return td_stage_commit(&ingest->stage, &tx);
}

struct td_error *td_ingest_finish_module(struct td_ingest *ingest, struct td_stored_module *ret)
{
	struct td_module_facts facts;
	TD_TRY(inspect(ingest, &facts));
	struct td_blob blob = { td_hash_finish(ingest->module.hash), ingest->received_bytes };
	TD_TRY(td_stage_add(&ingest->stage, MODULE_FILE, &blob));
	TD_TRY(td_stage_put(&ingest->stage));

	struct td_stored_module stored = {
		.has_gnu_build_id = facts.has_gnu_build_id,
		.has_code = facts.has_code,
		.has_debug_info = facts.has_debug_info,
		.digest = blob.digest,
		.size_bytes = blob.size_bytes,
	};
	memcpy(stored.build_id, facts.build_id, sizeof(stored.build_id));
	TD_TRY(commit_module(ingest, &stored));
	td_wakeup_notify(&ingest->store->wakeup);
	td_log(TD_LOG_INFO, "module stored", td_log_text("buildId", stored.build_id),
	       td_log_number("reindexed", (int64_t)stored.reindexed_traces));
	*ret = stored;
	return NULL;
}

void td_module_ingest_deinit(struct td_module_ingest *module)
{
	td_closep(&module->fd);
	td_hash_freep(&module->hash);
	free(module->trace_id);
	free(module->system_path);
}
