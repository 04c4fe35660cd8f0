#include "trace/replay/harness/outer_calls.h"

#include "trace/replay/stack/frames.h"

// So much is replayed at once, for the ends of the short calls that begin in it.
#define WINDOW (128 << 10)

#define MAX_TAIL_CALLS 8

struct search {
	const struct td_map *wanted;
	struct td_lookout lookout;
	struct td_outer_calls *calls;
	uint64_t missing; // of the thread's calls, those that are not yet accounted for
};

static bool is_wanted(const struct search *search, uint32_t function)
{
	return td_map_get(search->wanted, function) != TD_NONE;
}

static struct td_error *judge_entry(void *context, const struct td_block *block, uint32_t *tag)
{
	*tag = block->is_entry && is_wanted(context, block->function);
	return NULL;
}

static struct td_error *add_call(struct search *search, struct td_outer_call call)
{
	return search->calls->count < TD_MAX_OUTER_CALLS ? td_vec_push(search->calls, call) : NULL;
}

static struct td_error *add_short_calls(struct search *search, struct td_stint gap)
{
	TD_AUTO_VEC struct td_sightings next = { 0 };
	TD_AUTO_VEC struct td_calls frames = { 0 };
	while (search->missing && gap.start < gap.end &&
	       search->calls->count < TD_MAX_OUTER_CALLS) {
		next.count = 0;
		TD_TRY(td_lookout_forward(&search->lookout, gap, 1, &next));
		if (!next.count)
			break;
		gap.start = next.items->index;
		struct td_call_filter window = { gap.start, TD_MIN(gap.start + WINDOW, gap.end) };
		TD_TRY(td_frames_collect(gap.thread, &window, &frames, NULL));
		td_vec_each (call, &frames) {
			const struct td_frame *frame = &call->frame;
			if (frame->start < gap.start || !is_wanted(search, frame->function))
				continue;
			TD_TRY(add_call(search, (struct td_outer_call){
							{ gap.thread, frame->start, call->end },
							frame->function }));
			search->missing -= search->missing && frame->entered;
			gap.start = call->end;
		}
		gap.start = TD_MAX(gap.start, window.end);
	}
	return NULL;
}

static struct td_error *read_long_calls(struct search *search,
					const struct td_replay_thread *thread,
					struct td_outer_calls *calls)
{
	struct td_trace *trace = thread->trace;
	td_index_each (row, &trace->db,
		       "SELECT start, count, entered, module, entry FROM frames WHERE thread = ?"
		       " AND count >= ? AND kind != ? ORDER BY start, level",
		       thread->id, TD_LONG_CALL, TD_FRAME_ERA) {
		uint64_t start = td_index_u64(&row, 0);
		struct td_outer_call call = { { thread, start, start + td_index_u64(&row, 1) } };
		TD_TRY(td_blocks_function(&trace->source.blocks, td_index_u32(&row, 3),
					  td_index_u64(&row, 4), &call.function));
		if (!is_wanted(search, call.function))
			continue;
		search->missing -= search->missing && td_index_u32(&row, 2);
		if (!calls->count || td_vec_last(calls)->stint.end <= start)
			TD_TRY(td_vec_push(calls, call));
	}
	return td_index_check(&trace->db);
}

static struct td_error *search_thread(struct search *search, const struct td_replay_thread *thread)
{
	TD_AUTO_VEC struct td_outer_calls long_calls = { 0 };
	TD_TRY(read_long_calls(search, thread, &long_calls));
	uint64_t start = 0;
	td_vec_each (call, &long_calls) {
		TD_TRY(add_short_calls(search,
				       (struct td_stint){ thread, start, call->stint.start }));
		TD_TRY(add_call(search, *call));
		start = call->stint.end;
	}
	return add_short_calls(search, (struct td_stint){ thread, start, thread->instructions });
}

struct td_error *td_outer_calls_find(struct td_survey *survey, const struct td_map *wanted,
				     struct td_outer_calls *calls)
{
	struct search search = { wanted, { survey, judge_entry, &search }, calls };
	TD_AUTO_VEC TD_VEC(uint64_t) counts = { 0 };
	TD_TRY(td_vec_resize(&counts, survey->threads.count));
	for (size_t i = 0; i < survey->profile.count; i++) {
		const struct td_profile_row *row = &survey->profile.items[i];
		if (row->thread < counts.count &&
		    is_wanted(&search, survey->row_functions.items[i]))
			counts.items[row->thread] += row->calls;
	}
	struct td_error *err = NULL;
	for (size_t i = 0; i < counts.count && !err; i++) {
		search.missing = counts.items[i];
		if (search.missing)
			err = search_thread(&search, &survey->threads.items[i]);
	}
	td_lookout_deinit(&search.lookout);
	return err;
}

struct td_error *td_call_follow_tail(struct td_outer_call *call)
{
	struct td_stint *stint = &call->stint;
	TD_AUTO_CURSOR struct td_cursor cursor = { stint->thread };
	TD_AUTO_VEC struct td_calls frames = { 0 };
	for (int i = 0; i < MAX_TAIL_CALLS && stint->end < stint->thread->instructions; i++) {
		struct td_cursor_item last;
		TD_TRY(td_cursor_block_at(&cursor, stint->end - 1, &last));
		if (td_trace_block(stint->thread->trace, last.block)->exit == TD_EXIT_RETURN)
			break;
		struct td_call_filter next = { stint->end, stint->end + 1 };
		TD_TRY(td_frames_collect(stint->thread, &next, &frames, NULL));
		if (!frames.count || td_vec_last(&frames)->frame.start != stint->end ||
		    !td_vec_last(&frames)->frame.entered)
			break;
		stint->end = td_vec_last(&frames)->end;
	}
	return NULL;
}
