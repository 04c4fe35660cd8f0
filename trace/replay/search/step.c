#include "trace/replay/search/step.h"

#include "trace/replay/cursor.h"
#include "trace/replay/own.h"
#include "trace/replay/places.h"
#include "trace/replay/search/matches.h"
#include "trace/replay/stack/frames.h"

// A step reads the thread's calls in windows, and gives up after so many. It jumps over long calls.
#define WINDOW_INSTRUCTIONS 32768
#define MAX_WINDOWS 512
// Up to here, reading on is quicker than learning where the code with lines is.
#define SHORT_STEP_WINDOWS 4

// An instruction's source position, as seen from the inlined level where the step began.
struct position {
	const char *file; // interned, so equal paths are equal pointers
	uint32_t line;	  // 0 if unknown
	bool is_inside;	  // that level
	bool is_known;	  // false until it has been looked up
};

struct stepper {
	const struct td_replay_thread *thread;
	enum td_step_unit unit;
	bool is_backward;
	bool is_patient;
	uint32_t inlining;	       // where it began
	struct td_closed_frame home;   // the frame where it began
	struct td_closed_frame caller; // of that frame; if there is none, the frame itself

	unsigned windows;
	uint64_t window_start, window_end;
	struct td_calls calls; // that overlap the window

	struct td_cursor cursor;
	struct td_cursor_item block; // the latest that was looked at
	uint64_t block_end;
	uint32_t first_position; // of that block
	// One for each instruction of the blocks that were reached.
	TD_VEC(struct position) positions;
	struct td_map first_position_by_block;

	bool met_line; // after the first instruction
	// For passing pieces without lines. The matcher has no target until it is needed.
	struct td_target lines;
	struct td_matcher matcher;
	struct td_piece piece; // the latest that may have lines
};

static void stepper_deinit(struct stepper *stepper)
{
	td_cursor_deinit(&stepper->cursor);
	td_vec_free(&stepper->calls);
	td_vec_free(&stepper->positions);
	td_map_free(&stepper->first_position_by_block);
	td_matcher_deinit(&stepper->matcher);
	td_target_deinit(&stepper->lines);
}

static bool enters_calls(const struct stepper *stepper)
{
	return stepper->unit == TD_STEP_LINE || stepper->unit == TD_STEP_OWN_LINE;
}

static bool holds(const struct td_closed_frame *call, uint64_t index)
{
	return index >= call->frame.start && index < call->end;
}

static int compare_levels(const void *a, const void *b)
{
	const struct td_closed_frame *x = a, *y = b;
	return TD_COMPARE(x->level, y->level)			  ?:
		       TD_COMPARE(x->frame.start, y->frame.start) ?:
								    TD_COMPARE(x->end, y->end);
}

static struct td_error *load_window(struct stepper *stepper, uint64_t index)
{
	if (index >= stepper->window_start && index < stepper->window_end)
		return NULL;
	const struct td_replay_thread *thread = stepper->thread;
	uint64_t start = index - index % WINDOW_INSTRUCTIONS;
	uint64_t end = TD_MIN(start + WINDOW_INSTRUCTIONS, thread->instructions);
	stepper->windows++;
	stepper->window_start = start;
	stepper->window_end = end;
	if (enters_calls(stepper))
		return NULL;
	TD_TRY(td_frames_collect(thread, &(struct td_call_filter){ start, end }, &stepper->calls,
				 NULL));
	td_vec_sort(&stepper->calls, compare_levels);
	return NULL;
}

// The frame at a depth, or NULL. `index` is in the window.
static const struct td_closed_frame *frame_at(const struct stepper *stepper, int64_t level,
					      uint64_t index)
{
	size_t low = 0, high = stepper->calls.count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		const struct td_closed_frame *call = &stepper->calls.items[middle];
		if (call->level == level && holds(call, index))
			return call;
		if (call->level != level ? call->level < level : call->end <= index)
			low = middle + 1;
		else
			high = middle;
	}
	return NULL;
}

static struct td_error *change_block(struct stepper *stepper, uint64_t index)
{
	TD_TRY(td_cursor_reach(&stepper->cursor, index, &stepper->block));
	uint32_t number = stepper->block.block;
	unsigned count = td_trace_block(stepper->thread->trace, number)->count;
	stepper->block_end = stepper->block.index + count;
	stepper->first_position = td_map_get(&stepper->first_position_by_block, number);
	if (stepper->first_position != TD_NONE)
		return NULL;
	stepper->first_position = (uint32_t)stepper->positions.count;
	TD_TRY(td_vec_resize(&stepper->positions, stepper->positions.count + count));
	return td_map_put(&stepper->first_position_by_block, number, stepper->first_position);
}

static struct td_error *reach(struct stepper *stepper, uint64_t index)
{
	bool is_there = index >= stepper->block.index && index < stepper->block_end;
	return is_there ? NULL : change_block(stepper, index);
}

static struct td_error *place_at(struct stepper *stepper, uint64_t index, struct td_place *ret)
{
	TD_TRY(reach(stepper, index));
	struct td_trace *trace = stepper->thread->trace;
	const struct td_block *block = td_trace_block(trace, stepper->block.block);
	const struct td_region *region = td_trace_region(trace, block);
	uint64_t address = block->address - region->bias;
	for (uint64_t i = 0; i < index - stepper->block.index; i++)
		address += block->lengths[i];
	return td_place_find(trace, region->module, address, ret);
}

// Unless the step goes into calls, inlined code stands at the line that calls it.
static struct td_error *find_position(struct stepper *stepper, uint64_t index, struct position *ret)
{
	struct td_place place;
	TD_TRY(place_at(stepper, index, &place));
	*ret = (struct position){ place.file, place.line, true };
	struct td_trace *trace = stepper->thread->trace;
	uint32_t module =
		td_trace_region(trace, td_trace_block(trace, stepper->block.block))->module;
	if (stepper->unit == TD_STEP_OWN_LINE && !td_is_own_line(trace, module, place.file))
		ret->line = 0;
	if (enters_calls(stepper))
		return NULL;
	struct td_inlining level = { .function = NULL,
				     .call_file = place.file,
				     .call_line = place.line,
				     .parent = place.inlining };
	while (level.parent && level.parent != stepper->inlining)
		TD_TRY(td_place_inlining(trace, level.parent, &level));
	*ret = (struct position){ level.call_file, level.call_line,
				  level.parent == stepper->inlining };
	return NULL;
}

static struct td_error *position_at(struct stepper *stepper, uint64_t index, struct position *ret)
{
	TD_TRY(reach(stepper, index));
	struct position *position =
		&stepper->positions.items[stepper->first_position + (index - stepper->block.index)];
	if (!position->is_known) {
		TD_TRY(find_position(stepper, index, position));
		position->is_known = true;
	}
	*ret = *position;
	return NULL;
}

static uint64_t past(const struct stepper *stepper, const struct td_closed_frame *call)
{
	return stepper->is_backward ? call->frame.start - 1 : call->end;
}

static bool is_spent(const struct stepper *stepper)
{
	return !stepper->is_patient && stepper->windows > MAX_WINDOWS;
}

// Moves on past the calls that the home frame makes, and the tail calls on either side of it.
static struct td_error *skip_calls(struct stepper *stepper, uint64_t *index)
{
	while (*index < stepper->thread->instructions && !is_spent(stepper)) {
		TD_TRY(load_window(stepper, *index));
		if (enters_calls(stepper) || !holds(&stepper->caller, *index))
			break;
		const struct td_closed_frame *call = frame_at(
			stepper, stepper->home.level + holds(&stepper->home, *index), *index);
		if (!call)
			break;
		*index = past(stepper, call);
	}
	return NULL;
}

// Moves on past the pieces in which no code with lines ran. They are not decoded.
static struct td_error *skip_lineless(struct stepper *stepper, uint64_t *index)
{
	const struct td_replay_thread *thread = stepper->thread;
	struct td_piece *piece = &stepper->piece;
	if (*index - piece->start < piece->count)
		return NULL;
	if (!stepper->matcher.target_count) {
		TD_TRY(td_target_all_lines(&stepper->lines, thread->trace,
					   stepper->unit == TD_STEP_OWN_LINE));
		stepper->matcher = (struct td_matcher){ thread, &stepper->lines, 1 };
	}
	while (*index < thread->instructions && td_piece_at(thread, *index, piece)) {
		bool may_have_lines = false;
		TD_TRY(td_matcher_may_match(&stepper->matcher, piece, &may_have_lines));
		if (may_have_lines)
			break;
		*index = stepper->is_backward ? piece->start - 1 : piece->start + piece->count;
	}
	return NULL;
}

static struct td_error *find_home(struct stepper *stepper, uint64_t from, uint64_t up)
{
	TD_TRY(load_window(stepper, from));
	stepper->home = (struct td_closed_frame){ .end = UINT64_MAX };
	int64_t level = -1;
	while (frame_at(stepper, level + 1, from))
		level++;
	if (level < 0)
		return NULL;
	level -= (int64_t)TD_MIN(up, (uint64_t)level);
	stepper->home = *frame_at(stepper, level, from);
	stepper->caller = *frame_at(stepper, level - (level > 0), from);
	return NULL;
}

static struct td_error *begin(struct stepper *stepper, uint64_t from)
{
	struct td_place place;
	TD_TRY(find_home(stepper, from, 0));
	TD_TRY(place_at(stepper, from, &place));
	stepper->inlining = place.inlining;
	return NULL;
}

static bool is_same_line(struct position a, struct position b)
{
	return a.line == b.line && a.file == b.file;
}

// Forwards, a step ends at the first instruction of another line. Backwards it ends at the first
// of the line that ran before, so the two undo each other. Code without lines is passed over.
static struct td_error *walk(struct stepper *stepper, uint64_t from, uint64_t *index)
{
	struct position line, here;
	TD_TRY(position_at(stepper, from, &line));
	bool by_instruction = stepper->unit == TD_STEP_OVER && !line.line;
	uint64_t earliest = UINT64_MAX; // backwards: of `line`, once that is the line before
	for (*index = from;;) {
		*index = stepper->is_backward ? *index - 1 : *index + 1;
		if (enters_calls(stepper) && stepper->windows > SHORT_STEP_WINDOWS)
			TD_TRY(skip_lineless(stepper, index));
		TD_TRY(skip_calls(stepper, index));
		if (is_spent(stepper) && *index < stepper->thread->instructions)
			return NULL;
		if (by_instruction || !holds(&stepper->home, *index) ||
		    *index >= stepper->thread->instructions)
			break;
		TD_TRY(position_at(stepper, *index, &here));
		stepper->met_line |= here.line > 0;
		if (!here.line || (stepper->unit == TD_STEP_OUT && here.is_inside))
			continue;
		if (!here.is_inside && (stepper->unit == TD_STEP_OUT || !stepper->is_backward))
			break;
		if (stepper->is_backward && earliest == UINT64_MAX)
			line = here;
		if (!is_same_line(line, here))
			break;
		if (stepper->is_backward)
			earliest = *index;
	}
	if (earliest != UINT64_MAX)
		*index = earliest;
	return NULL;
}

static struct td_error *take_step(struct stepper *stepper, uint64_t from, uint64_t *ret)
{
	*ret = stepper->is_backward ? from - 1 : from + 1;
	if (stepper->unit == TD_STEP_INSTRUCTION || !stepper->thread->instructions)
		return NULL;
	TD_TRY(begin(stepper, from));
	if (stepper->unit != TD_STEP_OUT || stepper->inlining)
		return walk(stepper, from, ret);
	*ret = past(stepper, &stepper->home);
	return skip_calls(stepper, ret);
}

struct td_error *td_step(const struct td_replay_thread *thread, uint64_t from,
			 enum td_step_unit unit, enum td_direction direction, struct td_stop *ret)
{
	TD_CLEANUP(stepper_deinit)
	struct stepper stepper = {
		.thread = thread,
		.unit = unit,
		.is_backward = direction == TD_BACKWARD,
		.cursor = { thread },
	};
	uint64_t index = 0;
	TD_TRY(take_step(&stepper, td_thread_clamp(thread, from), &index));
	bool is_inside = index < thread->instructions;
	// Other threads play no part in a step, nor does the start in one that goes forward.
	uint32_t harmless = TD_OMITS_THREADS | (stepper.is_backward ? 0 : TD_OMITS_START);
	*ret = (struct td_stop){
		.index = is_inside ? index : TD_OUTSIDE,
		.is_complete = !is_inside || !is_spent(&stepper),
		.found_no_line = enters_calls(&stepper) && !stepper.met_line,
		.omissions = is_inside ? 0 : thread->trace->omissions & ~harmless,
	};
	return NULL;
}

struct td_error *td_step_out(const struct td_replay_thread *thread, uint64_t from, uint64_t up,
			     enum td_direction direction, uint64_t *ret)
{
	TD_CLEANUP(stepper_deinit)
	struct stepper stepper = { thread, TD_STEP_OUT, direction == TD_BACKWARD,
				   .is_patient = true };
	TD_TRY(find_home(&stepper, from, up));
	*ret = past(&stepper, &stepper.home);
	TD_TRY(skip_calls(&stepper, ret));
	*ret = *ret < thread->instructions ? *ret : TD_OUTSIDE;
	return NULL;
}
