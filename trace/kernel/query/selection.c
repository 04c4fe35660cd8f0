#include "trace/kernel/query/selection.h"

#include "trace/kernel/index/schema.h"

static uint64_t instance_id(const struct td_selection *selection)
{
	return (uint64_t)(selection->instance - selection->kernel->flight.instances.items);
}

static uint64_t count_passing(const struct td_event_filter *filter,
			      const struct td_index_row *chunk)
{
	if (!filter->types && !filter->cpus.ranges.count && !filter->pids.ranges.count)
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
	do {
		TD_TRY(td_merge_next(&selection->merge, &event));
		if (!event)
			return damaged(selection);
		selection->position++;
	} while (!td_event_filter_passes(&selection->filter, event->cpu, event->pid, event->type));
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

struct td_error *td_selection_end_at(struct td_selection *selection, uint64_t time)
{
	TD_TRY(td_selection_seek_time(selection, time));
	selection->total = selection->index;
	return NULL;
}

struct td_error *td_selection_begin(struct td_selection *selection)
{
	TD_TRY(td_merge_init(&selection->merge, &selection->kernel->flight, selection->instance));
	return select_chunks(selection);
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
