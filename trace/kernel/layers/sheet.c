#include "trace/kernel/layers/sheet.h"

// A damaged dump can make every task look deep and every process huge.
#define MAX_LAYER_MIB 1024
#define MAX_NOTES 1000

struct td_json *td_sheet_begin(struct td_sheet *sheet, const struct td_layer_row *row)
{
	sheet->pid = row->pid;
	sheet->has_frames = false;
	sheet->text.size = sheet->lacks.size = 0;
	sheet->json = (struct td_json){ &sheet->text };
	sheet->lacks_json = (struct td_json){ &sheet->lacks };
	td_json_begin_object(&sheet->lacks_json, NULL);

	struct td_json *json = &sheet->json;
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

static void begin_frames(struct td_sheet *sheet)
{
	if (!sheet->has_frames)
		td_json_begin_array(&sheet->json, "frames");
	sheet->has_frames = true;
}

void td_sheet_frame(struct td_sheet *sheet, const struct td_layer_frame *frame)
{
	struct td_json *json = &sheet->json;
	begin_frames(sheet);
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

struct td_error *td_sheet_end(struct td_sheet *sheet)
{
	begin_frames(sheet);
	td_json_end_array(&sheet->json);
	TD_TRY(end_object(&sheet->lacks_json));
	td_json_raw(&sheet->json, "missing", sheet->lacks.data);
	TD_TRY(end_object(&sheet->json));
	sheet->size_bytes += sheet->text.size;
	if (sheet->size_bytes >> 20 >= MAX_LAYER_MIB)
		return td_error_new(TD_TOO_LARGE, "the layer's rows take more than %d MiB",
				    MAX_LAYER_MIB);
	struct td_index_row insert =
		td_index_prepare(sheet->db, "INSERT INTO layer_rows VALUES (NULL, ?, ?, ?)",
				 sheet->layer, sheet->pid);
	td_index_bind_text(&insert, sheet->text.data);
	td_index_finish(&insert);
	return NULL;
}

struct td_error *td_sheet_note(struct td_sheet *sheet, uint32_t pid, struct td_error *err)
{
	if (!err || td_layer_is_fatal(err))
		return err;
	if (sheet->note_count++ < MAX_NOTES) {
		struct td_index_row insert = td_index_prepare(
			sheet->db, "INSERT INTO layer_notes VALUES (?, ?, ?)", sheet->layer, pid);
		td_index_bind_text(&insert, err->message);
		td_index_finish(&insert);
	}
	td_error_free(err);
	return NULL;
}

struct td_error *td_sheet_lacks(struct td_sheet *sheet, const char *key, struct td_error *err)
{
	if (!err || td_layer_is_fatal(err))
		return err;
	td_json_string(&sheet->lacks_json, key, err->message);
	td_error_free(err);
	return NULL;
}

void td_sheet_deinit(struct td_sheet *sheet)
{
	td_writer_deinit(&sheet->text);
	td_writer_deinit(&sheet->lacks);
}
