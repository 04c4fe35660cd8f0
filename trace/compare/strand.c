#include "trace/compare/strand.h"

static struct td_error *seek(struct td_strand_reader *reader, struct td_replay_thread thread,
			     uint64_t index)
{
	td_cursor_deinit(&reader->cursor);
	reader->thread = thread;
	reader->cursor = (struct td_cursor){ .thread = &reader->thread };
	if (reader->stretch)
		reader->end = reader->stretch->start + reader->stretch->count;
	return td_cursor_seek(&reader->cursor, index);
}

struct td_error *td_strand_open(struct td_strand_reader *reader, const struct td_strand *strand)
{
	reader->end = strand->end ?: UINT64_MAX;
	reader->stretch = NULL;
	if (strand->goroutine) {
		TD_TRY(td_goroutines_get(strand->thread.trace, &reader->goroutines));
		reader->stretch =
			td_stretch_before(reader->goroutines, strand->thread.id, strand->start);
	}
	return seek(reader, strand->thread, strand->start);
}

struct td_error *td_strand_next(struct td_strand_reader *reader, struct td_cursor_item *ret)
{
	reader->has_switched = reader->was_lost = false;
	for (;;) {
		TD_TRY(td_cursor_next(&reader->cursor, ret));
		if (ret->index < reader->end && !td_cursor_item_is_end(ret))
			break;
		*ret = (struct td_cursor_item){ ret->index };
		if (!reader->stretch || reader->stretch->next == TD_NONE)
			return NULL;
		const struct td_goroutines *all = reader->goroutines;
		reader->has_switched = true;
		reader->was_lost |= reader->stretch->state == TD_GOROUTINE_LOST;
		reader->stretch = &all->stretches.items[reader->stretch->next];
		TD_TRY(seek(reader, all->threads.items[reader->stretch->thread],
			    reader->stretch->start));
	}
	if (ret->block)
		reader->instructions += td_trace_block(reader->thread.trace, ret->block)->count;
	return NULL;
}

void td_strand_close(struct td_strand_reader *reader)
{
	td_cursor_deinit(&reader->cursor);
}
