// The rows of one layer, on their way into the index. A row is written as:
//
//     struct td_json *json = td_layer_writer_begin(writer, &row);
//     ...the layer's own members, to `json`...
//     td_layer_writer_frame(writer, &frame);   // for each frame, innermost first
//     TD_TRY(td_layer_writer_end(writer));
#pragma once

#include "base/json.h"
#include "trace/index/database.h"

struct td_layer_writer {
	struct td_index_db *db;
	uint32_t layer; // its number in the index
	uint64_t note_count, size_bytes;
	// Of the row that is being written.
	uint32_t pid;
	bool has_frames;
	struct td_writer text, lacks;
	struct td_json json, lacks_json;
};

struct td_layer_row {
	uint64_t id;
	uint32_t pid;		  // the process that ?pid= finds it by; TD_NONE for none
	const char *name, *state; // each may be NULL
	const char *on_layer;	  // with `on_id`, the row below that it points to; or NULL
	uint64_t on_id;
};

struct td_layer_frame {
	uint64_t address;
	const char *function, *module, *file; // each may be NULL
	uint64_t offset;		      // of `address` in `function`
	uint32_t line;			      // or 0
	bool is_inlined;
};

struct td_json *td_layer_writer_begin(struct td_layer_writer *writer,
				      const struct td_layer_row *row);
void td_layer_writer_frame(struct td_layer_writer *writer, const struct td_layer_frame *frame);
TD_MUST_USE struct td_error *td_layer_writer_end(struct td_layer_writer *writer);

// Whether an error tells of this host, and not of the dump: it must then fail the index.
static inline bool td_layer_is_fatal(const struct td_error *err)
{
	return err && (err->code == TD_NO_MEMORY || err->code == TD_NO_SPACE);
}

// These take over `err`, which may be NULL, and return it only if it is fatal.

// Says under "missing" why rows are absent from the layer: those of one process, or with TD_NONE,
// any.
TD_MUST_USE struct td_error *td_layer_writer_note(struct td_layer_writer *writer, uint32_t pid,
						  struct td_error *err);
// Says under the row's "missing" why its member `key` is null or cut short. May be called at any
// point of the row.
TD_MUST_USE struct td_error *td_layer_writer_lacks(struct td_layer_writer *writer, const char *key,
						   struct td_error *err);

void td_layer_writer_deinit(struct td_layer_writer *writer);
