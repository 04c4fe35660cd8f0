#include "trace/replay/output.h"

#include "base/text.h"
#include "trace/replay/cursor.h"

#define MAX_UTF8_BYTES 4

// The bytes from `cut` on that end a character which begins between `start` and there.
static size_t rest_of_character(const uint8_t *start, const uint8_t *cut)
{
	for (size_t back = 1; back < MAX_UTF8_BYTES && back <= (size_t)(cut - start); back++) {
		size_t length = td_utf8_length((const char *)cut - back);
		if (length > back)
			return length - back;
	}
	return 0;
}

// A buffered stream is flushed wherever its buffer ends.
static void join_characters(struct td_command_output *output)
{
	size_t kept = 0;
	td_vec_each (piece, &output->pieces) {
		struct td_written *last = kept ? &output->pieces.items[kept - 1].written : NULL;
		struct td_bytes *bytes = &piece->written.bytes;
		if (last && last->stream == piece->written.stream) {
			size_t rest = rest_of_character(last->bytes.data, bytes->data);
			rest = TD_MIN(rest, bytes->size);
			last->bytes.size += rest;
			*bytes = (struct td_bytes){ bytes->data + rest, bytes->size - rest };
		}
		if (bytes->size || piece->written.omitted_bytes)
			output->pieces.items[kept++] = *piece;
	}
	output->pieces.count = kept;
}

struct td_error *td_command_output_read(struct td_trace *trace, enum td_output_stream streams,
					struct td_command_output *ret)
{
	const char *key = trace->bundle.attachments.output_file;
	TD_CLEANUP(td_file_unmap) struct td_bytes file = { 0 };
	TD_AUTO_VEC struct td_written_list list = { 0 };
	if (key) {
		TD_TRY(td_files_map(&trace->source.files, key, &file));
		TD_TRY(td_output_file_read(file, &list));
	}
	TD_TRY_ALLOC(ret->text, calloc(file.size + 1, 1));
	td_vec_each (written, &list) {
		if (!(written->stream & streams))
			continue;
		written->bytes.data =
			memcpy(ret->text + ret->size, written->bytes.data, written->bytes.size);
		ret->size += written->bytes.size;
		TD_TRY(td_vec_push(&ret->pieces, (struct td_output_piece){ *written, TD_OUTSIDE }));
	}
	join_characters(ret);
	return NULL;
}

void td_command_output_deinit(struct td_command_output *output)
{
	td_vec_free(&output->pieces);
	free(output->text);
	*output = (struct td_command_output){ 0 };
}

// Goes through one thread, from each time to a later one.
struct sweep {
	struct td_cursor cursor;
	uint64_t tsc;	 // of the latest mark that it has passed
	bool is_in_call; // tracing went off at the latest instruction, and nothing was lost since
	uint64_t ended_call; // the system call that this mark followed, or TD_OUTSIDE
};

static void sweep_deinit(struct sweep *sweep)
{
	td_cursor_deinit(&sweep->cursor);
}

// Where the last segment begins whose instructions begin before `tsc`.
static uint64_t segment_before(const struct td_replay_thread *thread, uint64_t from, uint64_t tsc)
{
	td_index_each (row, &thread->trace->db,
		       "SELECT start FROM pieces WHERE thread = ?1 AND NOT continues AND start <"
		       " coalesce((SELECT start FROM pieces WHERE thread = ?1 AND start >= ?2"
		       " AND tsc >= ?3 ORDER BY start, number), ?4) ORDER BY start DESC",
		       thread->id, from, tsc, thread->instructions)
		return td_index_u64(&row, 0);
	return 0;
}

// Stops after the first mark that is not earlier than `tsc`.
static struct td_error *sweep_to(struct sweep *sweep, uint64_t tsc)
{
	struct td_cursor *cursor = &sweep->cursor;
	if (sweep->tsc >= tsc)
		return NULL;
	uint64_t start = segment_before(cursor->thread, cursor->index, tsc);
	if (!cursor->cached || start > cursor->index) {
		TD_TRY(td_cursor_seek(cursor, start));
		sweep->is_in_call = false;
	}
	while (sweep->tsc < tsc) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_next(cursor, &item));
		if (td_cursor_item_is_end(&item)) {
			sweep->tsc = UINT64_MAX;
			sweep->ended_call = TD_OUTSIDE;
		} else if (item.mark && td_mark_has_owner(item.mark)) {
			sweep->tsc = item.mark->value;
			sweep->ended_call = sweep->is_in_call ? item.index - 1 : TD_OUTSIDE;
		} else {
			sweep->is_in_call = item.mark && item.mark->kind == TD_MARK_DISABLE;
		}
	}
	return NULL;
}

// The pieces are of one thread, and in the order of their times.
static struct td_error *locate_in_thread(struct td_trace *trace, struct td_output_piece **pieces,
					 size_t count)
{
	struct td_replay_thread thread;
	TD_CLEANUP(td_error_freep)
	struct td_error *err = td_trace_thread(trace, pieces[0]->written.tid, &thread);
	if (err)
		return err->code == TD_NOT_FOUND ? NULL : TD_TAKE(err);
	TD_CLEANUP(sweep_deinit) struct sweep sweep = { .cursor.thread = &thread };
	for (size_t i = 0; i < count; i++) {
		TD_TRY(sweep_to(&sweep, pieces[i]->written.tsc));
		pieces[i]->index = sweep.ended_call;
	}
	return NULL;
}

static int compare_writes(const void *left, const void *right)
{
	const struct td_written *a = &(*(struct td_output_piece *const *)left)->written;
	const struct td_written *b = &(*(struct td_output_piece *const *)right)->written;
	return TD_COMPARE(a->tid, b->tid) ?: TD_COMPARE(a->tsc, b->tsc);
}

struct td_error *td_output_locate(struct td_trace *trace, struct td_output_piece *pieces,
				  size_t count)
{
	TD_AUTO_VEC TD_VEC(struct td_output_piece *) timed = { 0 };
	for (size_t i = 0; i < count; i++)
		if (pieces[i].written.tid && pieces[i].written.tsc)
			TD_TRY(td_vec_push(&timed, &pieces[i]));
	td_vec_sort(&timed, compare_writes);
	for (size_t start = 0, end = 0; start < timed.count; start = end) {
		while (end < timed.count &&
		       timed.items[end]->written.tid == timed.items[start]->written.tid)
			end++;
		TD_TRY(locate_in_thread(trace, timed.items + start, end - start));
	}
	return NULL;
}
