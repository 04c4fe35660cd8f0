// Where a debugger's step from an instruction would stop, forwards or backwards.
#include "base/text.h"
#include "trace/questions/query.h"
#include "trace/replay/cursor.h"
#include "trace/replay/frames.h"
#include "trace/replay/places.h"

// A step reads the thread in windows, and gives up after so many. It jumps over long calls.
#define WINDOW_INSTRUCTIONS 32768
#define MAX_WINDOWS 512

enum step_unit { BY_INSTRUCTION, BY_LINE, BY_OVER, BY_OUT };

// An instruction's source position, as seen from the inlined level where the step began.
struct position {
	const char *file; // interned, so equal paths are equal pointers
	uint32_t line;	  // 0 if unknown
	bool is_inside;	  // that level
};

struct stepper {
	const struct td_replay_thread *thread;
	enum step_unit unit;
	bool is_backward;
	uint32_t inlining;	       // where it began
	struct td_closed_frame home;   // the frame where it began
	struct td_closed_frame caller; // of that frame; if there is none, the frame itself

	unsigned windows;
	uint64_t window_start;
	TD_VEC(uint64_t) code; // each instruction in the window: its block, and 8 bits of offset
	struct td_calls calls; // that overlap the window
	TD_VEC(struct position) positions;
	struct td_map position_by_code;
};

static void stepper_deinit(struct stepper *stepper)
{
	td_vec_free(&stepper->code);
	td_vec_free(&stepper->calls);
	td_vec_free(&stepper->positions);
	td_map_free(&stepper->position_by_code);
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
	if (index - stepper->window_start < stepper->code.count)
		return NULL;
	const struct td_replay_thread *thread = stepper->thread;
	uint64_t start = index - index % WINDOW_INSTRUCTIONS;
	uint64_t end = TD_MIN(start + WINDOW_INSTRUCTIONS, thread->instructions);
	stepper->windows++;
	stepper->window_start = start;
	TD_TRY(td_vec_resize(&stepper->code, end - start));
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	TD_TRY(td_cursor_seek(&cursor, start));
	while (cursor.index < end) {
		struct td_cursor_item step;
		TD_TRY(td_cursor_next(&cursor, &step));
		if (td_cursor_item_is_end(&step))
			return td_error_new(TD_INTERNAL,
					    "the trace does not decode as its index says");
		for (uint64_t i = TD_MAX(step.index, start); i < TD_MIN(cursor.index, end); i++)
			stepper->code.items[i - start] =
				(uint64_t)step.block << 8 | (i - step.index);
	}
	if (stepper->unit == BY_LINE)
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

static struct td_error *place_at(struct stepper *stepper, uint64_t index, struct td_place *ret)
{
	struct td_trace *trace = stepper->thread->trace;
	uint64_t code = stepper->code.items[index - stepper->window_start];
	const struct td_block *block = td_trace_block(trace, (uint32_t)(code >> 8));
	const struct td_region *region = td_trace_region(trace, block);
	uint64_t address = block->address - region->bias;
	for (unsigned i = 0; i < (code & 0xff); i++)
		address += block->lengths[i];
	return td_place_find(trace, region->module, address, ret);
}

// Unless the step goes into calls, inlined code stands at the line that calls it.
static struct td_error *find_position(struct stepper *stepper, uint64_t index, struct position *ret)
{
	struct td_place place;
	TD_TRY(place_at(stepper, index, &place));
	*ret = (struct position){ place.file, place.line, true };
	if (stepper->unit == BY_LINE)
		return NULL;
	struct td_inlining level = { NULL, place.file, place.line, place.inlining };
	while (level.parent && level.parent != stepper->inlining)
		TD_TRY(td_place_inlining(stepper->thread->trace, level.parent, &level));
	*ret = (struct position){ level.call_file, level.call_line,
				  level.parent == stepper->inlining };
	return NULL;
}

// `index` is in the window.
static struct td_error *position_at(struct stepper *stepper, uint64_t index, struct position *ret)
{
	uint64_t code = stepper->code.items[index - stepper->window_start];
	uint32_t known = td_map_get(&stepper->position_by_code, code);
	if (known != TD_NONE) {
		*ret = stepper->positions.items[known];
		return NULL;
	}
	TD_TRY(find_position(stepper, index, ret));
	TD_TRY(td_map_put(&stepper->position_by_code, code, (uint32_t)stepper->positions.count));
	return td_vec_push(&stepper->positions, *ret);
}

static uint64_t past(const struct stepper *stepper, const struct td_closed_frame *call)
{
	return stepper->is_backward ? call->frame.start - 1 : call->end;
}

static bool is_spent(const struct stepper *stepper)
{
	return stepper->windows > MAX_WINDOWS;
}

// Moves on past the calls that the home frame makes, and the tail calls on either side of it.
static struct td_error *skip_calls(struct stepper *stepper, uint64_t *index)
{
	while (*index < stepper->thread->instructions && !is_spent(stepper)) {
		TD_TRY(load_window(stepper, *index));
		if (stepper->unit == BY_LINE || !holds(&stepper->caller, *index))
			break;
		const struct td_closed_frame *call = frame_at(
			stepper, stepper->home.level + holds(&stepper->home, *index), *index);
		if (!call)
			break;
		*index = past(stepper, call);
	}
	return NULL;
}

static struct td_error *begin(struct stepper *stepper, uint64_t from)
{
	struct td_place place;
	TD_TRY(load_window(stepper, from));
	TD_TRY(place_at(stepper, from, &place));
	stepper->inlining = place.inlining;
	stepper->home = (struct td_closed_frame){ .end = UINT64_MAX };
	const struct td_closed_frame *call = NULL;
	for (int64_t level = 0; (call = frame_at(stepper, level, from)); level++) {
		stepper->caller = level ? stepper->home : *call;
		stepper->home = *call;
	}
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
	bool by_instruction = stepper->unit == BY_OVER && !line.line;
	uint64_t earliest = UINT64_MAX; // backwards: of `line`, once that is the line before
	for (*index = from;;) {
		*index += stepper->is_backward ? UINT64_MAX : 1;
		TD_TRY(skip_calls(stepper, index));
		if (is_spent(stepper) && *index < stepper->thread->instructions)
			return NULL;
		if (by_instruction || !holds(&stepper->home, *index) ||
		    *index >= stepper->thread->instructions)
			break;
		TD_TRY(position_at(stepper, *index, &here));
		if (!here.line || (stepper->unit == BY_OUT && here.is_inside))
			continue;
		if (!here.is_inside && (stepper->unit == BY_OUT || !stepper->is_backward))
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
	if (stepper->unit == BY_INSTRUCTION || !stepper->thread->instructions)
		return NULL;
	TD_TRY(begin(stepper, from));
	if (stepper->unit != BY_OUT || stepper->inlining)
		return walk(stepper, from, ret);
	*ret = past(stepper, &stepper->home);
	return skip_calls(stepper, ret);
}

static struct td_error *answer_step(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_trace_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	const char *by = td_get_string(query->args, "by");
	TD_CLEANUP(stepper_deinit)
	struct stepper stepper = {
		.thread = &thread,
		.unit = td_text_equal(by, "line") ? BY_LINE :
			td_text_equal(by, "over") ? BY_OVER :
			td_text_equal(by, "out")  ? BY_OUT :
						    BY_INSTRUCTION,
		.is_backward = td_text_equal(td_get_string(query->args, "direction"), "backward"),
	};
	uint64_t from = td_thread_index(
		&thread, td_get_i64(query->args, "from", stepper.is_backward ? -1 : 0));
	from -= from && from == thread.instructions;
	uint64_t index = 0;
	TD_TRY(take_step(&stepper, from, &index));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64_if(&json, "index", index < thread.instructions, index);
	td_json_bool(&json, "complete", !is_spent(&stepper) || index >= thread.instructions);
	// Other threads play no part in a step, nor does the start in one that goes forward.
	uint32_t harmless = TD_OMITS_THREADS | (stepper.is_backward ? 0 : TD_OMITS_START);
	td_json_string(&json, "caveat",
		       index < thread.instructions ?
			       NULL :
			       td_omissions_caveat(query->trace->omissions & ~harmless));
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "from", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "direction", TD_ENUM, .choices = TD_CHOICES("forward", "backward") },
	{ "by", TD_ENUM, .choices = TD_CHOICES("instruction", "line", "over", "out") },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_step_question = {
	.path = "/v1/traces/{id}/threads/{tid}/step",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_step,
};
