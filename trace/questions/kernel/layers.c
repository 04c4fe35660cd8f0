#include "trace/questions/kernel/layers.h"

#include "base/json.h"
#include "base/mask.h"
#include "base/paging.h"
#include "base/text.h"
#include "trace/kernel/layers/layers.h"
#include "trace/kernel/query/kernel.h"

#define DEFAULT_LIMIT 1000

struct td_error *td_answer_kernel_layers(const struct td_query *query)
{
	struct td_index_db *db = &query->kernel->db;
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "layers");
	td_index_each (row, db, "SELECT name, reason FROM layers ORDER BY id") {
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "name", td_index_text(&row, 0));
		td_json_bool(&json, "available", !td_index_text(&row, 1));
		td_json_string(&json, "reason", td_index_text(&row, 1));
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_end_object(&json);
	return td_index_check(db);
}

static struct td_error *find_layer(struct td_index_db *db, const char *name, uint64_t *ret)
{
	td_index_each (row, db, "SELECT id, name, reason FROM layers") {
		if (!td_text_equal(name, td_index_text(&row, 1)))
			continue;
		if (td_index_text(&row, 2))
			return td_error_new(TD_CONFLICT, "the layer \"%s\" is unavailable: %s",
					    name, td_index_text(&row, 2));
		*ret = td_index_u64(&row, 0);
		return NULL;
	}
	TD_TRY(td_index_check(db));
	return td_error_new(TD_NOT_FOUND, "there is no layer \"%.80s\"; /layers lists them", name);
}

static void write_rows(struct td_index_row *row, uint64_t limit, struct td_json *json)
{
	td_json_begin_array(json, "threads");
	bool has_more = td_index_next(row);
	for (; has_more && limit--; has_more = td_index_next(row))
		td_json_raw_masked(json, NULL, td_index_text(row, 1), "commandLine");
	td_json_end_array(json);
	if (has_more)
		td_json_wide(json, "nextCursor", td_index_u64(row, 0));
	else
		td_json_null(json, "nextCursor");
}

static void write_notes(struct td_index_db *db, uint64_t layer, uint64_t pid, struct td_json *json)
{
	td_json_begin_array(json, "missing");
	td_index_each (row, db, "SELECT pid, reason FROM layer_notes WHERE layer = ?", layer) {
		uint64_t about = td_index_u64(&row, 0);
		if (pid != TD_NONE && about != TD_NONE && about != pid)
			continue;
		td_json_begin_object(json, NULL);
		td_json_u64_if(json, "pid", about != TD_NONE, about);
		td_json_string(json, "reason", td_index_text(&row, 1));
		td_json_end_object(json);
	}
	td_json_end_array(json);
}

struct td_error *td_layers_page(struct td_index_db *db, struct json_object *args,
				struct td_writer *out)
{
	uint64_t layer = 0, start = 0, pid = td_get_u64(args, "pid", TD_NONE);
	TD_TRY(find_layer(db, td_get_string(args, "layer") ?: "", &layer));
	TD_TRY(td_read_page_cursor(args, INT64_MAX, &start));
#define ROWS "SELECT id, json FROM layer_rows WHERE layer = ? AND id >= ? "
	TD_AUTO_ROW struct td_index_row row =
		pid == TD_NONE ?
			td_index_prepare(db, ROWS "ORDER BY id", layer, start) :
			td_index_prepare(db, ROWS "AND pid = ? ORDER BY id", layer, start, pid);
	struct td_json json = { out };
	td_json_begin_object(&json, NULL);
	write_rows(&row, td_get_u64(args, "limit", DEFAULT_LIMIT), &json);
	write_notes(db, layer, pid, &json);
	td_json_end_object(&json);
	return td_index_check(db);
}

struct td_error *td_answer_kernel_layer(const struct td_query *query)
{
	return td_layers_page(&query->kernel->db, query->args, query->out);
}
