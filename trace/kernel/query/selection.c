#include "trace/kernel/query/selection.h"

#include "trace/kernel/index/schema.h"

static uint64_t instance_id(const struct td_selection *selection)
{
	return (uint64_t)(selection->instance - selection->kernel->flight.instances.items);
}

static uint64_t count_passing(const struct td_event_filter *filter,
			      const struct td_index_row *chunk)
{
	if (!td_event_filter_thins(filter) && !filter->cpus.ranges.count)
		return td_index_u64(chunk, 2);
	struct td_bytes tallies = td_index_blob(chunk, 3);
	uint64_t count = 0;
	struct td_event_tally tally;
	for (size_t at = 0; at + sizeof(tally) <= tallies.size; at += sizeof(tally)) {
		memcpy(&tally, tallies.data + at, sizeof(tally));
		if (td_event_filter_passes(filter, tally.cpu, tally.pid, tally.type))
			count += tally.count;
	}
	return count;
}

static struct td_error *select_chunks(struct td_selection *selection)
{
	td_index_each (row, &selection->kernel->db,
		       "SELECT number, latest_time, events, tallies FROM chunks "
		       "WHERE instance = ? ORDER BY number",
		       instance_id(selection)) {
		struct td_selected_chunk chunk = { .number = td_index_u64(&row, 0),
						   .passed_before = selection->total,
						   .passed =
							   count_passing(&selection->filter, &row),
						   .latest_time = td_index_u64(&row, 1) };
		if (chunk.passed)
			TD_TRY(td_vec_push(&selection->chunks, chunk));
		selection->total += chunk.passed;
	}
	return td_index_check(&selection->kernel->db);
}

static struct td_error *damaged(struct td_selection *selection)
{
	TD_TRY(td_index_check(&selection->kernel->db));
	return td_error_new(TD_INTERNAL, "the index of events is damaged; run tracedepot fsck");
}

static struct td_error *enter_chunk(struct td_selection *selection, size_t place)
{
	const struct td_selected_chunk *chunk = &selection->chunks.items[place];
	selection->chunk = place;
	selection->index = chunk->passed_before;
	selection->position = chunk->number * TD_CHUNK_EVENTS;
	size_t size = selection->instance->cpus.count * sizeof(struct td_merge_mark);
	TD_AUTO_FREE struct td_merge_mark *marks = NULL;
	TD_TRY_ALLOC(marks, malloc(size));
	td_index_each (row, &selection->kernel->db,
		       "SELECT marks FROM chunk_marks WHERE instance = ? AND number = ?",
		       instance_id(selection), chunk->number) {
		struct td_bytes stored = td_index_blob(&row, 0);
		if (stored.size == size)
			return td_merge_seek(&selection->merge, memcpy(marks, stored.data, size));
	}
	return damaged(selection);
}

// Moves on to the next chunk once this one has no event left that passes.
static struct td_error *follow_chunks(struct td_selection *selection)
{
	const struct td_selected_chunk *chunk = &selection->chunks.items[selection->chunk];
	if (selection->index < chunk->passed_before + chunk->passed)
		return NULL;
	selection->chunk++;
	if (selection->position == chunk[1].number * TD_CHUNK_EVENTS)
		return NULL;
	return enter_chunk(selection, selection->chunk);
}

struct td_error *td_selection_next(struct td_selection *selection, const struct td_event **ret)
{
	*ret = NULL;
	if (selection->index >= selection->total)
		return NULL;
	TD_TRY(follow_chunks(selection));
	const struct td_event *event;
	for (bool passes = false; !passes;) {
		TD_TRY(td_merge_next(&selection->merge, &event));
		if (!event)
			return damaged(selection);
		selection->position++;
		TD_TRY(td_event_filter_test(&selection->filter, selection->kernel->printer, event,
					    &passes));
	}
	selection->index++;
	*ret = event;
	return NULL;
}

static struct td_error *go_to(struct td_selection *selection, uint64_t index)
{
	selection->index = selection->total;
	if (index >= selection->total)
		return NULL;
	size_t place = selection->chunks.count - 1;
	while (selection->chunks.items[place].passed_before > index)
		place--;
	TD_TRY(enter_chunk(selection, place));
	for (const struct td_event *event; selection->index < index;)
		TD_TRY(td_selection_next(selection, &event));
	return NULL;
}

struct td_error *td_selection_seek_time(struct td_selection *selection, uint64_t time)
{
	uint64_t index = 0;
	td_vec_each (chunk, &selection->chunks)
		if (chunk->latest_time < time)
			index = chunk->passed_before + chunk->passed;
	TD_TRY(go_to(selection, index));
	for (const struct td_event *event;; index++) {
		TD_TRY(td_selection_next(selection, &event));
		if (!event || event->time >= time)
			return go_to(selection, index);
	}
}

struct td_error *td_selection_seek_position(struct td_selection *selection, uint64_t position)
{
	uint64_t index = 0;
	td_vec_each (chunk, &selection->chunks)
		if (chunk->number < position / TD_CHUNK_EVENTS)
			index = chunk->passed_before + chunk->passed;
	TD_TRY(go_to(selection, index));
	for (const struct td_event *event;; index++) {
		TD_TRY(td_selection_next(selection, &event));
		if (!event || selection->position > position)
			return go_to(selection, index);
	}
}

struct td_error *td_selection_end_at(struct td_selection *selection, uint64_t time)
{
	TD_TRY(td_selection_seek_time(selection, time));
	selection->total = selection->index;
	return NULL;
}

static struct td_error *scan_chunk(struct td_selection *selection, size_t place, uint64_t *count)
{
	TD_TRY(enter_chunk(selection, place));
	for (size_t i = 0; i < TD_CHUNK_EVENTS; i++) {
		const struct td_event *event;
		TD_TRY(td_merge_next(&selection->merge, &event));
		if (!event)
			break;
		bool passes;
		TD_TRY(td_event_filter_test(&selection->filter, selection->kernel->printer, event,
					    &passes));
		*count += passes;
	}
	return NULL;
}

// Fills the kernel's `scanned_counts`, unless they are of this filter already.
static struct td_error *scan(struct td_selection *selection)
{
	struct td_kernel *kernel = selection->kernel;
	struct td_writer *known = &kernel->scanned_filter;
	TD_AUTO_WRITER struct td_writer key = { 0 };
	td_write(&key, &(uint64_t){ instance_id(selection) }, sizeof(uint64_t));
	td_event_filter_write_key(&selection->filter, &key);
	TD_TRY(td_writer_finish(&key));
	if (key.size == known->size && !memcmp(key.data, known->data, key.size))
		return NULL;
	known->size = kernel->scanned_counts.count = 0;
	TD_TRY(td_vec_resize(&kernel->scanned_counts, selection->chunks.count));
	for (size_t i = 0; i < selection->chunks.count; i++)
		TD_TRY(scan_chunk(selection, i, &kernel->scanned_counts.items[i]));
	td_writer_deinit(known);
	*known = key;
	key = (struct td_writer){ 0 };
	return NULL;
}

// The tallies know no functions.
static struct td_error *narrow_to_functions(struct td_selection *selection)
{
	TD_TRY(scan(selection));
	size_t kept = 0;
	selection->total = 0;
	for (size_t i = 0; i < selection->chunks.count; i++) {
		struct td_selected_chunk chunk = selection->chunks.items[i];
		chunk.passed_before = selection->total;
		chunk.passed = selection->kernel->scanned_counts.items[i];
		selection->total += chunk.passed;
		if (chunk.passed)
			selection->chunks.items[kept++] = chunk;
	}
	selection->chunks.count = kept;
	return NULL;
}

struct td_error *td_selection_begin(struct td_selection *selection)
{
	TD_TRY(td_merge_init(&selection->merge, &selection->kernel->flight, selection->instance));
	TD_TRY(select_chunks(selection));
	return selection->filter.functions.count ? narrow_to_functions(selection) : NULL;
}

struct td_error *td_selection_seek(struct td_selection *selection, int64_t start)
{
	if (start >= 0)
		return go_to(selection, (uint64_t)start);
	return go_to(selection, selection->total - TD_MIN(-(uint64_t)start, selection->total));
}

void td_selection_deinit(struct td_selection *selection)
{
	td_event_filter_deinit(&selection->filter);
	td_merge_deinit(&selection->merge);
	td_vec_free(&selection->chunks);
}
