#include "store/answers.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "base/writer.h"
#include "store/catalog/jobs.h"
#include "store/catalog/modules.h"
#include "store/catalog/traces.h"
#include "store/core/damage.h"
#include "store/core/files.h"
#include "store/traces.h"

// How long a question waits for an index of another version to be built again.
#define REBUILD_WAIT_MS 30000

// Puts it ahead of those that nobody has asked for.
static struct td_error *queue_rebuild(struct td_store *store, const char *id)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_LAZY);
	td_catalog_get_trace(&tx, id, &trace);
	if (trace.indexing)
		td_catalog_hasten_job(&tx, trace.row);
	else if (!td_has_usable_index(&trace) && !td_text_equal(trace.state, "failed"))
		td_catalog_queue_job(&tx, trace.row, TD_PRIORITY_NEEDED);
	TD_TRY(td_tx_commit(&tx));
	td_wakeup_notify(&store->wakeup);
	return NULL;
}

// Waits for an index that is `least_version` or newer, if one may come. `trace` starts empty, and
// is the caller's to free in any case.
static struct td_error *get_indexed(struct td_store *store, const char *id, int client_fd,
				    int least_version, struct td_trace_record *trace)
{
	TD_TRY(td_store_get_trace(store, id, trace));
	if (trace->has_index &&
	    (!td_has_usable_index(trace) || trace->index_version < least_version)) {
		TD_TRY(queue_rebuild(store, id));
		td_trace_record_deinit(trace);
		TD_TRY(td_store_wait_trace(store, id, REBUILD_WAIT_MS, client_fd, trace));
	} else if (td_has_outdated_index(trace) && trace->indexing) {
		// The question can be answered even if the catalog cannot be written.
		td_error_free(queue_rebuild(store, id));
	}
	return td_has_usable_index(trace) ? NULL : td_error_not_indexed(trace);
}

static struct td_error *find_indexes(struct td_store *store, const struct td_store_query *question,
				     int least_version, struct td_query_call *query)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(get_indexed(store, question->trace_id, question->client_fd, least_version, &trace));
	if (question->revision && question->revision != trace.revision)
		return td_error_new(
			TD_CONFLICT,
			"the trace is at revision %" PRIu64 ", not %" PRIu64
			", and its instructions may be numbered differently; read it again",
			trace.revision, question->revision);
	query->index = trace.index;
	query->against_count = question->against_count;
	for (size_t i = 0; i < question->against_count; i++) {
		TD_AUTO_RECORD struct td_trace_record against = { 0 };
		TD_TRY(get_indexed(store, question->against_ids[i], question->client_fd,
				   least_version, &against));
		query->against[i] = against.index;
	}
	return NULL;
}

bool td_tag_is_known(const struct td_digest *tag, const char *known_tags)
{
	char quoted[sizeof(tag->hex) + 2];
	snprintf(quoted, sizeof(quoted), "\"%s\"", tag->hex);
	return known_tags && (strcmp(known_tags, "*") == 0 || strstr(known_tags, quoted));
}

// Another version may word the same answer differently.
static struct td_error *tag_inputs(struct td_writer *inputs, struct td_tagged_answer *ret)
{
	td_write_text(inputs, " " TD_VERSION);
	TD_TRY(td_writer_finish(inputs));
	ret->answer = NULL;
	return td_hash_bytes(inputs->data, inputs->size, &ret->tag);
}

static struct td_error *tag_query(const struct td_query_call *query, struct td_tagged_answer *ret)
{
	const char *args;
	TD_TRY_ALLOC(args, json_object_to_json_string(query->args));
	TD_AUTO_WRITER struct td_writer inputs = { 0 };
	td_writef(&inputs, "%s %s %s", query->name, query->index.hex, args);
	for (size_t i = 0; i < query->against_count; i++)
		td_writef(&inputs, " %s", query->against[i].hex);
	return tag_inputs(&inputs, ret);
}

static struct td_error *tag_bundle(const struct td_stored_bundle *bundle,
				   const struct td_save_options *options,
				   struct td_tagged_answer *ret)
{
	TD_AUTO_WRITER struct td_writer inputs = { 0 };
	td_writef(&inputs, "bundle %s %d %d %d", bundle->description.hex, (int)options->format,
		  options->compact, options->has_memory);
	td_write_text(&inputs, options->labels);
	if (options->part.count)
		td_writef(&inputs, " %s %s %" PRId64 " %" PRIu64, bundle->index.hex,
			  options->part.tid ?: "main", options->part.start, options->part.count);
	for (size_t i = 0; i < bundle->fill_count; i++)
		td_writef(&inputs, " %" PRIu32 ":%s:%s", bundle->fills[i].module,
			  bundle->fills[i].file.hex, bundle->fills[i].debug_file.hex);
	return tag_inputs(&inputs, ret);
}

static bool have_same_indexes(const struct td_query_call *a, const struct td_query_call *b)
{
	for (size_t i = 0; i < a->against_count; i++)
		if (strcmp(a->against[i].hex, b->against[i].hex) != 0)
			return false;
	return strcmp(a->index.hex, b->index.hex) == 0;
}

struct td_error *td_store_ask(struct td_store *store, const struct td_store_query *question,
			      struct td_tagged_answer *ret)
{
	struct td_caller caller = td_store_caller(store, TD_WORK_QUERY, question->client_fd);
	struct td_query_call query = { .name = question->name, .args = question->args };
	TD_TRY(find_indexes(store, question, TD_OLDEST_INDEX_VERSION, &query));
	for (;;) {
		TD_TRY(tag_query(&query, ret));
		if (td_tag_is_known(&ret->tag, question->known_tags))
			return NULL;
		TD_CLEANUP(td_error_freep)
		struct td_error *err = td_call_query(&caller, &query, &ret->answer);
		if (!err)
			return NULL;
		// An index may have been replaced or deleted before the worker could open it. A
		// conflict is how an outdated one declines what it would get wrong.
		struct td_query_call tried = query;
		int least_version =
			err->code == TD_CONFLICT ? TD_INDEX_VERSION : TD_OLDEST_INDEX_VERSION;
		TD_TRY(find_indexes(store, question, least_version, &query));
		if (have_same_indexes(&tried, &query))
			return TD_TAKE(err);
	}
}

// Once an archive has begun, a failure can only cut it short, and cannot say why.
static struct td_error *check_files(struct td_store *store, const struct td_trace_record *trace)
{
	TD_AUTO_VEC struct td_digests files = { 0 };
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_read_originals(&tx, trace->row, &files);
	TD_TRY(td_tx_commit(&tx));
	td_vec_each (digest, &files.list) {
		TD_AUTO_CLOSE int fd = -1;
		TD_TRY(td_store_open_sound(store, digest, &fd));
	}
	return NULL;
}

struct td_error *td_store_save(struct td_store *store, const char *id,
			       const struct td_save_options *options, const char *known_tags,
			       int client_fd, struct td_tagged_answer *ret)
{
	TD_AUTO_RECORD struct td_trace_record indexed = { 0 };
	if (options->part.count)
		TD_TRY(get_indexed(store, id, client_fd, TD_INDEX_VERSION, &indexed));
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_AUTO_VEC struct td_module_fills fills = { 0 };
	TD_AUTO_TX struct td_tx tx = td_tx_begin(store->db, TD_TX_READ);
	td_catalog_get_trace(&tx, id, &trace);
	td_catalog_read_fills(&tx, trace.row, &fills);
	TD_TRY(td_tx_commit(&tx));

	struct td_caller caller = td_store_caller(store, TD_WORK_DOWNLOAD, client_fd);
	struct td_stored_bundle bundle = { trace.description, fills.list.items, fills.list.count,
					   indexed.index };
	TD_TRY(tag_bundle(&bundle, options, ret));
	if (td_tag_is_known(&ret->tag, known_tags))
		return NULL;
	// Only the worker knows what a part needs, and checks that.
	struct td_error *err = options->part.count ? NULL : check_files(store, &trace);
	err = err ?: td_call_save(&caller, &bundle, options, &ret->answer);
	return td_store_blame_deletion(store, id, err);
}
