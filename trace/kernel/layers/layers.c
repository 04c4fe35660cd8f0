#include "trace/kernel/layers/layers.h"

#include "trace/kernel/layers/layer.h"

// From the bottom up.
static const struct td_layer *const layers[] = {
	&td_cpus_layer,
	&td_tasks_layer,
	&td_processes_layer,
	&td_goroutines_layer,
};

static void create_tables(struct td_index_db *db)
{
	// `reason` is NULL if the layer is available.
	td_index_run(db, "CREATE TABLE layers (id INTEGER PRIMARY KEY, name, reason)");
	// `json` is the row as it is served. `pid` is TD_NONE where there is none.
	td_index_run(db, "CREATE TABLE layer_rows (id INTEGER PRIMARY KEY, layer, pid, json)");
	td_index_run(db, "CREATE INDEX layer_rows_in_order ON layer_rows (layer)");
	td_index_run(db, "CREATE INDEX layer_rows_by_pid ON layer_rows (layer, pid)");
	td_index_run(db, "CREATE TABLE layer_notes (layer, pid, reason)");
}

static struct td_error *read_layer(struct td_machine *machine, struct td_layer_writer *writer,
				   const bool *is_available)
{
	const struct td_layer *layer = layers[writer->layer];
	for (size_t i = 0; i < writer->layer; i++) {
		if (layers[i] == layer->needs && !is_available[i])
			return td_error_new(TD_NOT_FOUND,
					    "it builds on the layer \"%s\", which is unavailable",
					    layer->needs->name);
	}
	return layer->read(machine, writer);
}

struct td_error *td_layers_index(struct td_index_db *db, struct td_dump *dump,
				 const struct td_layer_modules *modules, const char *lack)
{
	TD_CLEANUP(td_machine_deinit)
	struct td_machine machine = { dump, modules, .orc.dump = dump };
	bool is_available[TD_COUNT(layers)] = { 0 };
	create_tables(db);
	for (uint32_t i = 0; i < TD_COUNT(layers); i++) {
		TD_CLEANUP(td_layer_writer_deinit) struct td_layer_writer writer = { db, i };
		struct td_error *err = lack ? td_error_new(TD_NOT_FOUND, "%s", lack) :
					      read_layer(&machine, &writer, is_available);
		if (td_layer_is_fatal(err))
			return err;
		is_available[i] = !err;
		if (err)
			td_index_run(db, "DELETE FROM layer_rows WHERE layer = ?", i);
		struct td_index_row insert =
			td_index_prepare(db, "INSERT INTO layers VALUES (?, ?, ?)", i);
		td_index_bind_text(&insert, layers[i]->name);
		td_index_bind_text(&insert, err ? err->message : NULL);
		td_index_finish(&insert);
		td_error_free(err);
	}
	return td_index_check(db);
}
