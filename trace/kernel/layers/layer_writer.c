#include "trace/kernel/layers/layer_writer.h"

// A damaged dump can make every task look deep and every process huge.
#define MAX_LAYER_MIB 1024
#define MAX_NOTES 1000

struct td_json *td_layer_writer_begin(struct td_layer_writer *writer,
				      const struct td_layer_row *row)
{
	writer->pid = row->pid;
	writer->has_frames = false;
	writer->text.size = writer->lacks.size = 0;
	writer->json = (struct td_json){ &writer->text };
	writer->lacks_json = (struct td_json){ &writer->lacks };
	td_json_begin_object(&writer->lacks_json, NULL);

	struct td_json *json = &writer->json;
	td_json_begin_object(json, NULL);
	td_json_u64(json, "id", row->id);
	td_json_string(json, "name", row->name);
	td_json_string(json, "state", row->state);
	td_json_u64_if(json, "pid", row->pid != TD_NONE, row->pid);
	if (row->on_layer) {
		td_json_begin_object(json, "on");
		td_json_string(json, "layer", row->on_layer);
		td_json_u64(json, "id", row->on_id);
		td_json_end_object(json);
	} else {
		td_json_null(json, "on");
	}
	return json;
}

static void begin_frames(struct td_layer_writer *writer)
{
	if (!writer->has_frames)
		td_json_begin_array(&writer->json, "frames");
	writer->has_frames = true;
}

void td_layer_writer_frame(struct td_layer_writer *writer, const struct td_layer_frame *frame)
{
	struct td_json *json = &writer->json;
	begin_frames(writer);
	td_json_begin_object(json, NULL);
	td_json_string(json, "function", frame->function);
	td_json_u64_if(json, "offset", frame->function, frame->offset);
	td_json_string(json, "module", frame->module);
	td_json_address(json, "address", frame->address);
	td_json_string(json, "file", frame->file);
	td_json_u64_if(json, "line", frame->line, frame->line);
	td_json_bool(json, "inlined", frame->is_inlined);
	td_json_end_object(json);
}

// Ends a top-level object, and drops the newline after it.
static struct td_error *end_object(struct td_json *json)
{
	td_json_end_object(json);
	json->out->size -= !json->out->error;
	return td_writer_finish(json->out);
}

struct td_error *td_layer_writer_end(struct td_layer_writer *writer)
{
	begin_frames(writer);
	td_json_end_array(&writer->json);
	TD_TRY(end_object(&writer->lacks_json));
	td_json_raw(&writer->json, "missing", writer->lacks.data);
	TD_TRY(end_object(&writer->json));
	writer->size_bytes += writer->text.size;
	if (writer->size_bytes >> 20 >= MAX_LAYER_MIB)
		return td_error_new(TD_TOO_LARGE, "the layer's rows take more than %d MiB",
				    MAX_LAYER_MIB);
	struct td_index_row insert =
		td_index_prepare(writer->db, "INSERT INTO layer_rows VALUES (NULL, ?, ?, ?)",
				 writer->layer, writer->pid);
	td_index_bind_text(&insert, writer->text.data);
	td_index_finish(&insert);
	return NULL;
}

struct td_error *td_layer_writer_note(struct td_layer_writer *writer, uint32_t pid,
				      struct td_error *err)
{
	if (!err || td_layer_is_fatal(err))
		return err;
	if (writer->note_count++ < MAX_NOTES) {
		struct td_index_row insert = td_index_prepare(
			writer->db, "INSERT INTO layer_notes VALUES (?, ?, ?)", writer->layer, pid);
		td_index_bind_text(&insert, err->message);
		td_index_finish(&insert);
	}
	td_error_free(err);
	return NULL;
}

struct td_error *td_layer_writer_lacks(struct td_layer_writer *writer, const char *key,
				       struct td_error *err)
{
	if (!err || td_layer_is_fatal(err))
		return err;
	td_json_string(&writer->lacks_json, key, err->message);
	td_error_free(err);
	return NULL;
}

void td_layer_writer_deinit(struct td_layer_writer *writer)
{
	td_writer_deinit(&writer->text);
	td_writer_deinit(&writer->lacks);
}
