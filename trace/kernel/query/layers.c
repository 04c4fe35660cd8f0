#include "trace/kernel/query/layers.h"

#include "base/text.h"

struct td_index_row td_stored_layers(struct td_index_db *db)
{
	return td_index_prepare(db, "SELECT id, name, reason FROM layers ORDER BY id");
}

bool td_stored_layers_next(struct td_index_row *list, struct td_stored_layer *ret)
{
	if (!td_index_next(list))
		return false;
	*ret = (struct td_stored_layer){ td_index_u64(list, 0), td_index_text(list, 1),
					 td_index_text(list, 2) };
	return true;
}

struct td_error *td_stored_layer_find(struct td_index_db *db, const char *name, uint64_t *ret_id)
{
	TD_AUTO_ROW struct td_index_row list = td_stored_layers(db);
	for (struct td_stored_layer layer; td_stored_layers_next(&list, &layer);) {
		if (!td_text_equal(name, layer.name))
			continue;
		if (layer.lack)
			return td_error_new(TD_CONFLICT, "the layer \"%s\" is unavailable: %s",
					    name, layer.lack);
		*ret_id = layer.id;
		return NULL;
	}
	TD_TRY(td_index_check(db));
	return td_error_new(TD_NOT_FOUND, "there is no layer \"%.80s\"; /layers lists them", name);
}

#define THREADS "SELECT id, json FROM layer_rows WHERE layer = ? AND id >= ? "

struct td_index_row td_layer_threads(struct td_index_db *db, uint64_t layer, uint64_t pid,
				     uint64_t first_id)
{
	if (pid == TD_NONE)
		return td_index_prepare(db, THREADS "ORDER BY id", layer, first_id);
	return td_index_prepare(db, THREADS "AND pid = ? ORDER BY id", layer, first_id, pid);
}

bool td_layer_threads_next(struct td_index_row *list, struct td_layer_thread *ret)
{
	if (!td_index_next(list))
		return false;
	*ret = (struct td_layer_thread){ td_index_u64(list, 0), td_index_text(list, 1) };
	return true;
}

struct td_index_row td_layer_notes(struct td_index_db *db, uint64_t layer, uint64_t pid)
{
	return td_index_prepare(
		db,
		"SELECT pid, reason FROM layer_notes WHERE layer = ?1 AND (?2 = ?3 OR pid IN (?2, ?3))",
		layer, pid, TD_NONE);
}

bool td_layer_notes_next(struct td_index_row *list, struct td_layer_note *ret)
{
	if (!td_index_next(list))
		return false;
	*ret = (struct td_layer_note){ td_index_u64(list, 0), td_index_text(list, 1) };
	return true;
}
