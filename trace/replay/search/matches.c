#include "trace/replay/search/matches.h"

#include "trace/index/block_counts.h"
#include "trace/replay/cursor.h"
#include "trace/replay/places.h"
#include "trace/replay/stack/frames.h"

enum verdict { UNSEEN, MISSES, TOUCHES };

// How the thread came to a block.
struct arrival {
	uint64_t index;
	const struct td_block *from; // NULL at the start of the thread
	const struct td_block *to;
	bool after_pause;
};

void td_matcher_deinit(struct td_matcher *matcher)
{
	td_vec_free(&matcher->found);
	td_vec_free(&matcher->verdicts);
	td_vec_free(&matcher->needs_frames);
	td_map_free(&matcher->zones);
}

static struct td_error *wants_position(void *context, uint32_t position, bool *is_wanted)
{
	const struct td_matcher *matcher = context;
	for (size_t i = 0; i < matcher->target_count && !*is_wanted; i++) {
		const struct td_target *target = &matcher->targets[i];
		*is_wanted = position < target->wanted.count && target->wanted.items[position];
	}
	return NULL;
}

struct td_error *td_matcher_may_match(struct td_matcher *matcher, const struct td_piece *piece,
				      bool *ret)
{
	return td_zone_has(&matcher->thread->trace->db, &matcher->zones, piece->zone,
			   wants_position, matcher, ret);
}

static struct td_error *add_hit(struct td_matcher *matcher, const struct td_target *target,
				uint64_t index)
{
	return td_vec_push(&matcher->found,
			   (struct td_hit){ index, (size_t)(target - matcher->targets) });
}

static bool is_wanted_function(const struct td_matcher *matcher, const struct td_target *target,
			       uint32_t number)
{
	const struct td_function *function =
		&matcher->thread->trace->source.blocks.functions[number];
	return td_target_find(target, function->module, function->entry, 1);
}

// `address` is in or just before the block, at run time.
static uint32_t copy_at(const struct td_matcher *matcher, const struct td_target *target,
			const struct td_block *block, uint64_t address, uint64_t size)
{
	const struct td_region *region = td_trace_region(matcher->thread->trace, block);
	return td_target_find(target, region->module, address - region->bias, size);
}

static bool touches(const struct td_matcher *matcher, const struct td_target *target,
		    const struct td_block *block)
{
	if (td_target_is_function(target))
		return is_wanted_function(matcher, target, block->function);
	return copy_at(matcher, target, block, block->address, block->size);
}

static enum verdict judge(const struct td_matcher *matcher, const struct td_block *block)
{
	for (size_t i = 0; i < matcher->target_count; i++)
		if (touches(matcher, &matcher->targets[i], block))
			return TOUCHES;
	return MISSES;
}

// The copy that the thread was in. To come back from a call or a handler is not to arrive again.
static uint32_t copy_before(const struct td_matcher *matcher, const struct td_target *target,
			    const struct arrival *arrival)
{
	const struct td_block *from = arrival->from, *to = arrival->to;
	if (!from || (to->is_entry && td_exit_moves_stack(from->exit)))
		return 0;
	if (from->exit == TD_EXIT_RETURN || from->exit >= TD_EXIT_FAR_CALL)
		return copy_at(matcher, target, to, to->address - 1, 1);
	return copy_at(matcher, target, from, td_block_last_address(from), 1);
}

static struct td_error *match_instructions(struct td_matcher *matcher,
					   const struct td_target *target,
					   const struct arrival *arrival)
{
	enum td_target_kind kind = target->kind;
	const struct td_block *block = arrival->to;
	uint32_t previous = copy_before(matcher, target, arrival);
	uint64_t address = block->address;
	for (unsigned i = 0; i < block->count; address += block->lengths[i++]) {
		uint32_t copy = copy_at(matcher, target, block, address, 1);
		if (copy && (copy != previous || kind == TD_TARGET_ADDRESS))
			TD_TRY(add_hit(matcher, target, arrival->index + i));
		// Compilers mix an inlined function's instructions with its caller's.
		if (copy || kind != TD_TARGET_INLINED)
			previous = copy;
	}
	return NULL;
}

// Whether the branch alone tells if a function is entered. Otherwise only the stack does.
static bool is_plain(const struct arrival *arrival, bool *ret_enters)
{
	const struct td_block *from = arrival->from, *to = arrival->to;
	if (!from || arrival->after_pause || from->exit >= TD_EXIT_FAR_CALL)
		return false;
	bool calls = td_exit_is_call(from->exit);
	*ret_enters = to->is_entry && (calls || from->function != to->function);
	return calls ? to->is_entry : from->exit != TD_EXIT_RETURN || !to->is_entry;
}

static bool comes_from_elsewhere(const struct arrival *arrival)
{
	return !arrival->from || arrival->from->function != arrival->to->function;
}

static struct td_error *match_arrival(struct td_matcher *matcher, const struct arrival *arrival)
{
	for (size_t i = 0; i < matcher->target_count; i++) {
		const struct td_target *target = &matcher->targets[i];
		// The block's verdict has told that of a single target.
		if (matcher->target_count > 1 && !touches(matcher, target, arrival->to))
			continue;
		bool enters = false;
		if (target->kind == TD_TARGET_ONGOING) {
			enters = comes_from_elsewhere(arrival);
		} else if (target->kind != TD_TARGET_FUNCTION) {
			TD_TRY(match_instructions(matcher, target, arrival));
		} else if (!is_plain(arrival, &enters)) {
			matcher->needs_frames.items[i] = true;
			continue;
		}
		if (enters)
			TD_TRY(add_hit(matcher, target, arrival->index));
	}
	return NULL;
}

static size_t count_in_need(const struct td_matcher *matcher)
{
	size_t count = 0;
	td_vec_each (needs, &matcher->needs_frames)
		count += *needs;
	return count;
}

// Replaces the hits of the functions that need it.
static struct td_error *match_frames(struct td_matcher *matcher, const struct td_piece *piece)
{
	size_t kept = 0;
	td_vec_each (hit, &matcher->found) {
		if (!matcher->needs_frames.items[hit->target])
			matcher->found.items[kept++] = *hit;
	}
	matcher->found.count = kept;
	TD_AUTO_VEC struct td_calls calls = { 0 };
	const struct td_call_filter filter = { piece->start, piece->start + piece->count };
	TD_TRY(td_frames_collect(matcher->thread, &filter, &calls, NULL));
	td_vec_each (call, &calls) {
		const struct td_frame *frame = &call->frame;
		if (!frame->entered || frame->start < piece->start)
			continue;
		for (size_t i = 0; i < matcher->target_count; i++) {
			const struct td_target *target = &matcher->targets[i];
			if (matcher->needs_frames.items[i] &&
			    is_wanted_function(matcher, target, frame->function))
				TD_TRY(add_hit(matcher, target, frame->start));
		}
	}
	return NULL;
}

// For the first block of a piece, which is not the thread's first.
static struct td_error *look_behind(const struct td_replay_thread *thread,
				    const struct td_piece *piece, struct arrival *arrival)
{
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_enter(&cursor, piece));
	do {
		TD_TRY(td_cursor_previous(&cursor, &item));
		arrival->after_pause |= item.mark && td_pause_of(item.mark);
	} while (item.mark);
	arrival->from = td_trace_block(thread->trace, item.block);
	// A piece that was skipped may hold a pause.
	arrival->after_pause |= cursor.piece.number + 1 != piece->number;
	return NULL;
}

// Passes the marks before the block at `position`, and tells whether one just before it is a pause.
static bool pass_marks(struct td_cursor *cursor, uint32_t position)
{
	bool paused = false;
	for (; cursor->mark < cursor->piece.mark_to; cursor->mark++) {
		const struct td_mark *mark = &cursor->cached->flow.marks.items[cursor->mark];
		if (mark->position > position)
			break;
		paused |= mark->position == position && td_pause_of(mark);
	}
	return paused;
}

static int compare_hits(const void *a, const void *b)
{
	const struct td_hit *x = a, *y = b;
	return TD_COMPARE(x->index, y->index) ?: TD_COMPARE(x->target, y->target);
}

struct td_error *td_matcher_scan(struct td_matcher *matcher, const struct td_piece *piece)
{
	struct td_trace *trace = matcher->thread->trace;
	TD_AUTO_CURSOR struct td_cursor cursor = { matcher->thread };
	TD_TRY(td_cursor_enter(&cursor, piece));
	TD_TRY(td_vec_resize(&matcher->verdicts, td_blocks_count(&trace->source.blocks)));
	matcher->found.count = matcher->needs_frames.count = 0;
	TD_TRY(td_vec_resize(&matcher->needs_frames, matcher->target_count));
	const uint32_t *numbers = cursor.cached->flow.blocks.items;
	const struct td_block *from = NULL, *to = NULL;
	uint64_t index = piece->start;
	for (uint32_t i = piece->block_from; i < piece->block_to;
	     i++, index += to->count, from = to) {
		to = td_trace_block(trace, numbers[i]);
		uint8_t *verdict = &matcher->verdicts.items[numbers[i]];
		if (TD_UNLIKELY(*verdict == UNSEEN))
			*verdict = (uint8_t)judge(matcher, to);
		if (TD_LIKELY(*verdict == MISSES))
			continue;
		struct arrival arrival = { .index = index,
					   .from = from,
					   .to = to,
					   .after_pause = pass_marks(&cursor, i) };
		if (!from && index)
			TD_TRY(look_behind(matcher->thread, piece, &arrival));
		TD_TRY(match_arrival(matcher, &arrival));
		if (count_in_need(matcher) == matcher->target_count)
			break;
	}
	if (count_in_need(matcher))
		TD_TRY(match_frames(matcher, piece));
	if (matcher->target_count > 1)
		td_vec_sort(&matcher->found, compare_hits);
	return NULL;
}
