// The layers that a kernel index holds: see trace/kernel/layers/layer.h.
//
// Each list is a statement that its `next` steps through. End it with TD_AUTO_ROW. An item's texts
// last until the next step, and a failure shows in td_index_check().
#pragma once

#include "trace/index/database.h"

struct td_stored_layer {
	uint64_t id;
	const char *name;
	const char *lack; // why it is unavailable, or NULL
};

struct td_index_row td_stored_layers(struct td_index_db *db);
bool td_stored_layers_next(struct td_index_row *list, struct td_stored_layer *ret);

// Fails with TD_NOT_FOUND, or with TD_CONFLICT if it is unavailable.
TD_MUST_USE struct td_error *td_stored_layer_find(struct td_index_db *db, const char *name,
						  uint64_t *ret_id);

struct td_layer_thread {
	uint64_t id;
	const char *document; // as the layer wrote it, with no secret masked
};

// By id, from `first_id`. `pid` is TD_NONE for all.
struct td_index_row td_layer_threads(struct td_index_db *db, uint64_t layer, uint64_t pid,
				     uint64_t first_id);
bool td_layer_threads_next(struct td_index_row *list, struct td_layer_thread *ret);

// What a layer could not read.
struct td_layer_note {
	uint64_t pid; // or TD_NONE if it is about no single process
	const char *reason;
};

// Those that bear on `pid`, or all for TD_NONE.
struct td_index_row td_layer_notes(struct td_index_db *db, uint64_t layer, uint64_t pid);
bool td_layer_notes_next(struct td_index_row *list, struct td_layer_note *ret);
