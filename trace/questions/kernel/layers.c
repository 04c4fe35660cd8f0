#include "trace/questions/kernel/layers.h"

#include "base/json.h"
#include "base/mask.h"
#include "base/paging.h"
#include "trace/kernel/query/kernel.h"
#include "trace/kernel/query/layers.h"

#define DEFAULT_LIMIT 1000

struct td_error *td_answer_kernel_layers(const struct td_query *query)
{
	struct td_index_db *db = &query->kernel->db;
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "layers");
	TD_AUTO_ROW struct td_index_row list = td_stored_layers(db);
	for (struct td_stored_layer layer; td_stored_layers_next(&list, &layer);) {
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "name", layer.name);
		td_json_bool(&json, "available", !layer.lack);
		td_json_string(&json, "reason", layer.lack);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_end_object(&json);
	return td_index_check(db);
}

static void write_threads(struct td_index_row *list, uint64_t limit, struct td_json *json)
{
	td_json_begin_array(json, "threads");
	struct td_layer_thread thread;
	bool has_more = td_layer_threads_next(list, &thread);
	for (; has_more && limit--; has_more = td_layer_threads_next(list, &thread))
		td_json_raw_masked(json, NULL, thread.document, "commandLine");
	td_json_end_array(json);
	if (has_more)
		td_json_wide(json, "nextCursor", thread.id);
	else
		td_json_null(json, "nextCursor");
}

static void write_notes(struct td_index_db *db, uint64_t layer, uint64_t pid, struct td_json *json)
{
	td_json_begin_array(json, "missing");
	TD_AUTO_ROW struct td_index_row list = td_layer_notes(db, layer, pid);
	for (struct td_layer_note note; td_layer_notes_next(&list, &note);) {
		td_json_begin_object(json, NULL);
		td_json_u64_if(json, "pid", note.pid != TD_NONE, note.pid);
		td_json_string(json, "reason", note.reason);
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

struct td_error *td_answer_kernel_layer(const struct td_query *query)
{
	struct td_index_db *db = &query->kernel->db;
	uint64_t layer = 0, start = 0, pid = td_get_u64(query->args, "pid", TD_NONE);
	TD_TRY(td_stored_layer_find(db, td_get_string(query->args, "layer") ?: "", &layer));
	if (json_object_object_get_ex(query->args, "row", NULL))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"row\" is for PT traces; in a dump, an id may have several rows");
	TD_TRY(td_read_page_cursor(query->args, INT64_MAX, &start));
	TD_AUTO_ROW struct td_index_row threads = td_layer_threads(db, layer, pid, start);
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	write_threads(&threads, td_get_u64(query->args, "limit", DEFAULT_LIMIT), &json);
	write_notes(db, layer, pid, &json);
	td_json_end_object(&json);
	return td_index_check(db);
}
