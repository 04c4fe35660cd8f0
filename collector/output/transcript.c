#include "collector/output/transcript.h"

struct numbered_part {
	uint64_t first_cell; // of its write
	struct td_output_part part;
};

struct parts {
	struct numbered_part *items;
	size_t count, capacity;
};

struct intents {
	TD_VEC(struct td_write_intent) list; // the latest first
};

static void intents_deinit(struct intents *intents)
{
	td_vec_free(&intents->list);
}

struct td_error *td_transcript_add_bytes(struct td_transcript *transcript, struct td_written write,
					 bool is_same_write)
{
	if (!write.bytes.size)
		return NULL;
	write.bytes.data =
		memcpy(transcript->bytes + transcript->size, write.bytes.data, write.bytes.size);
	transcript->size += write.bytes.size;
	if (!is_same_write || !transcript->pieces.count ||
	    td_vec_last(&transcript->pieces)->omitted_bytes)
		return td_vec_push(&transcript->pieces, write);
	td_vec_last(&transcript->pieces)->bytes.size += write.bytes.size;
	return NULL;
}

struct td_error *td_transcript_add_gap(struct td_transcript *transcript,
				       enum td_output_stream stream, uint64_t size)
{
	if (!size)
		return NULL;
	struct td_written *pieces = transcript->pieces.items;
	for (size_t i = transcript->pieces.count; i-- && pieces[i].omitted_bytes;) {
		if (pieces[i].stream == stream) {
			pieces[i].omitted_bytes += size;
			return NULL;
		}
	}
	return td_vec_push(&transcript->pieces,
			   (struct td_written){ .stream = stream, .omitted_bytes = size });
}

static bool has_stream(const struct td_logged_write *write)
{
	return write->stream >= TD_STDOUT && write->stream <= TD_BOTH_STREAMS;
}

static struct td_error *copy_cells(const struct td_output_log *log, uint64_t from, uint64_t to,
				   struct parts *parts)
{
	TD_TRY(td_vec_reserve(parts, to - from));
	for (uint64_t number = from; number < to; number++) {
		const struct td_output_cell *cell = &log->cells[td_cell_place(number)];
		if (cell->stamp != td_cell_stamp(number))
			continue;
		struct td_output_part part = cell->part;
		atomic_thread_fence(memory_order_acquire);
		if (cell->stamp != td_cell_stamp(number) || !has_stream(&part.write) ||
		    part.offset > part.write.size)
			continue;
		parts->items[parts->count++] = (struct numbered_part){ number - part.place, part };
	}
	return NULL;
}

static int compare_intents(const void *left, const void *right)
{
	const struct td_write_intent *a = left, *b = right;
	return TD_COMPARE(b->cells_before, a->cells_before) ?:
							      TD_COMPARE(b->write.tsc, a->write.tsc);
}

// It comes after the cells, so that no write is seen in both forms.
static struct td_error *copy_intents(const struct td_output_log *log, struct intents *intents)
{
	for (size_t i = 0; i < TD_MAX_INTENTS; i++) {
		const struct td_write_intent *intent = &log->intents[i];
		uint64_t stamp = intent->stamp;
		if (!stamp || stamp % 2)
			continue;
		TD_TRY(td_vec_push(&intents->list, *intent));
		atomic_thread_fence(memory_order_acquire);
		if (intent->stamp != stamp || !has_stream(&td_vec_last(&intents->list)->write))
			intents->list.count--;
	}
	td_vec_sort(&intents->list, compare_intents);
	return NULL;
}

// Adds and drops those that were made before this cell was taken.
static struct td_error *add_intents(struct intents *intents, uint64_t cell,
				    struct td_transcript *transcript)
{
	while (intents->list.count && td_vec_last(&intents->list)->cells_before <= cell) {
		const struct td_write_intent *intent = &intents->list.items[--intents->list.count];
		const struct td_logged_write *write = &intent->write;
		const struct td_written piece = {
			write->stream, write->writer, write->tsc,
			.bytes = { intent->bytes, TD_MIN(write->size, TD_INTENT_BYTES) }
		};
		TD_TRY(td_transcript_add_bytes(transcript, piece, false));
		TD_TRY(td_transcript_add_gap(transcript, piece.stream,
					     write->size - piece.bytes.size));
	}
	return NULL;
}

static bool is_same_write(const struct parts *parts, size_t i)
{
	return i && i < parts->count &&
	       parts->items[i].first_cell == parts->items[i - 1].first_cell;
}

// For the writes of which no part is left.
static struct td_error *add_lost_writes(const struct td_output_log *log, const struct parts *parts,
					struct td_transcript *transcript)
{
	uint64_t known[TD_COUNT(log->stream_bytes)] = { 0 };
	for (size_t i = 0; i < parts->count; i++)
		if (!is_same_write(parts, i))
			known[parts->items[i].part.write.stream] += parts->items[i].part.write.size;
	for (enum td_output_stream stream = TD_STDOUT; stream <= TD_BOTH_STREAMS; stream++) {
		uint64_t all = log->stream_bytes[stream];
		TD_TRY(td_transcript_add_gap(transcript, stream, all - TD_MIN(known[stream], all)));
	}
	return NULL;
}

static uint32_t size_of(const struct td_output_part *part)
{
	return TD_MIN(part->write.size - part->offset, TD_CELL_BYTES);
}

// With what is missing of its write before it and, if it is the last that is left, after it.
static struct td_error *add_part(const struct parts *parts, size_t i,
				 struct td_transcript *transcript)
{
	const struct td_output_part *part = &parts->items[i].part;
	const struct td_logged_write *write = &part->write;
	bool follows = is_same_write(parts, i);
	uint32_t covered =
		follows ? parts->items[i - 1].part.offset + size_of(&parts->items[i - 1].part) : 0;
	TD_TRY(td_transcript_add_gap(transcript, write->stream,
				     part->offset - TD_MIN(covered, part->offset)));
	const struct td_written piece = { write->stream, write->writer, write->tsc,
					  .bytes = { part->bytes, size_of(part) } };
	TD_TRY(td_transcript_add_bytes(transcript, piece, follows));
	if (is_same_write(parts, i + 1))
		return NULL;
	return td_transcript_add_gap(transcript, write->stream,
				     write->size - part->offset - size_of(part));
}

struct td_error *td_transcript_read(const struct td_output_log *log, struct td_transcript *ret)
{
	TD_AUTO_VEC struct parts parts = { 0 };
	uint64_t end = log->cells_taken, head_end = TD_MIN(end, TD_HEAD_CELLS);
	uint64_t tail_start = end - TD_MIN(end - head_end, TD_TAIL_CELLS);
	TD_TRY(copy_cells(log, 0, head_end, &parts));
	size_t head_count = parts.count;
	TD_TRY(copy_cells(log, tail_start, end, &parts));
	bool has_wrapped = log->cells_taken > TD_HEAD_CELLS + TD_TAIL_CELLS;
	TD_CLEANUP(intents_deinit) struct intents intents = { 0 };
	TD_TRY(copy_intents(log, &intents));

	TD_TRY_ALLOC(ret->bytes, malloc(parts.count * TD_CELL_BYTES +
					intents.list.count * TD_INTENT_BYTES + 1));
	for (size_t i = 0; i <= parts.count; i++) {
		if (i == head_count && has_wrapped)
			TD_TRY(add_lost_writes(log, &parts, ret));
		TD_TRY(add_intents(&intents,
				   i < parts.count ? parts.items[i].first_cell : UINT64_MAX, ret));
		if (i < parts.count)
			TD_TRY(add_part(&parts, i, ret));
	}
	return NULL;
}

void td_transcript_deinit(struct td_transcript *transcript)
{
	td_vec_free(&transcript->pieces);
	free(transcript->bytes);
	*transcript = (struct td_transcript){ 0 };
}
