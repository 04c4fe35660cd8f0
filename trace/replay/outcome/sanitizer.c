// A trace has no memory, so only a sanitizer's report can tell which free or which access it means.
// The report's stacks name places, and the event is taken to be the latest time that one ran there.

#include "base/text.h"
#include "trace/replay/outcome/clues.h"

#define MAX_REPORT_LINES 300
#define MAX_STACK_LINES 16
// Runs of the place whose callers are compared with the report's.
#define MAX_TRIES 32

static const struct {
	const char *heading;
	enum td_related_role role;
} headings[] = {
	{ "freed by thread *", TD_RELATED_FREE },
	{ "*allocated by thread *|*Location is heap block *", TD_RELATED_ALLOCATION },
	{ "  Previous * by *", TD_RELATED_RACE },
};

// The lines of one stack of a report, innermost first.
struct printed_stack {
	struct td_survey *survey;
	const struct td_console_line *lines;
	size_t count;
};

// ASan gives an address, in a call for a caller. TSan gives only the source position.
static bool names(const char *text, uint64_t start, uint64_t end, const char *file, uint32_t line)
{
	const char *second_word = strchr(text + strspn(text, " "), ' ');
	if (!second_word || !td_starts_with(second_word, " 0x"))
		return td_text_names_place(text, file, line);
	uint64_t address = strtoull(second_word, NULL, 16);
	return start <= address && address < end;
}

// Tags an own block with the first line that names it, plus 1.
static struct td_error *judge_block(void *context, const struct td_block *block, uint32_t *tag)
{
	const struct printed_stack *stack = context;
	bool is_own;
	TD_TRY(td_survey_is_own(stack->survey, block->function, &is_own));
	if (!is_own || !td_exit_is_call(block->exit))
		return NULL;
	struct td_place place;
	TD_TRY(td_block_place(stack->survey->trace, block, &place));
	for (uint32_t i = 0; i < stack->count && !*tag; i++)
		if (names(stack->lines[i].text, td_block_last_address(block), td_block_end(block),
			  place.file, place.line))
			*tag = i + 1;
	return NULL;
}

// Whether the report has its own callers too.
static bool has_callers(const struct printed_stack *stack, const struct td_moment *moment)
{
	enum { LONGEST_CALL = 8, MAX_COMPARED = 3 };
	const struct td_backtrace *actual = &moment->stack;
	for (size_t i = moment->frame;
	     i < TD_MIN(actual->frames.count, moment->frame + MAX_COMPARED); i++) {
		const struct td_backtrace_frame *frame = &actual->frames.items[i];
		bool is_named = !frame->is_own;
		for (size_t j = 0; j < stack->count; j++)
			is_named |= names(stack->lines[j].text, frame->address,
					  frame->address + LONGEST_CALL, frame->file, frame->line);
		if (!is_named)
			return false;
	}
	return true;
}

// Leaves `found` as it is if the place did not run in the stint.
static struct td_error *find_in(struct td_lookout *lookout, const struct printed_stack *stack,
				struct td_stint stint, struct td_moment *found)
{
	TD_AUTO_VEC struct td_sightings runs = { 0 };
	TD_TRY(td_lookout_backward(lookout, stint, MAX_TRIES, &runs));
	// Without a better one, the latest is read again.
	for (size_t i = 0; runs.count && i <= runs.count; i++) {
		const struct td_sighting *run = &runs.items[i % runs.count];
		uint64_t call =
			run->index + td_trace_block(stint.thread->trace, run->block)->count - 1;
		TD_TRY(td_moment_read(stint.thread, call, found));
		if (has_callers(stack, found))
			break;
	}
	return NULL;
}

// `found` has no frames afterwards if there is no such event. A race is with another thread.
static struct td_error *find_event(const struct printed_stack *stack,
				   const struct td_moment *before, bool is_elsewhere,
				   struct td_moment *found)
{
	struct td_survey *survey = stack->survey;
	// Only the innermost own frame is looked for.
	struct printed_stack innermost = *stack;
	td_vec_each (ran, &survey->blocks) {
		uint32_t tag = 0;
		if (ran->number)
			TD_TRY(judge_block(&innermost, td_trace_block(survey->trace, ran->number),
					   &tag));
		innermost.count = tag ?: innermost.count;
	}
	TD_AUTO_LOOKOUT struct td_lookout lookout = { survey, judge_block, &innermost };
	if (!is_elsewhere)
		TD_TRY(find_in(&lookout, stack,
			       (struct td_stint){ &before->thread, 0, before->index }, found));
	td_vec_each (thread, &survey->threads) {
		if (!found->stack.frames.count && thread->pid == before->thread.pid &&
		    thread->id != before->thread.id)
			TD_TRY(find_in(&lookout, stack,
				       (struct td_stint){ thread, 0, thread->instructions },
				       found));
	}
	return NULL;
}

// The one that follows a line.
static struct printed_stack stack_after(struct td_inquiry *inquiry, size_t line)
{
	const struct td_console *console = &inquiry->console;
	struct printed_stack stack = { &inquiry->survey, &console->lines.items[line + 1] };
	while (line + 1 + stack.count < console->lines.count && stack.count < MAX_STACK_LINES &&
	       td_starts_with(stack.lines[stack.count].text, "    #"))
		stack.count++;
	return stack;
}

static struct td_error *add_related(const struct printed_stack *stack, enum td_related_role role,
				    struct td_failure *failure)
{
	TD_TRY(td_vec_push(&failure->related, (struct td_related){ role }));
	struct td_moment *found = &td_vec_last(&failure->related)->at;
	TD_TRY(find_event(stack, &failure->at, role == TD_RELATED_RACE, found));
	if (!found->stack.frames.count) {
		td_backtrace_deinit(&found->stack);
		failure->related.count--;
	}
	return NULL;
}

// A leak is reported at the exit, and belongs where it was allocated.
static struct td_error *move_to_leak(const struct printed_stack *stack, struct td_failure *failure)
{
	TD_TRY(add_related(stack, TD_RELATED_ALLOCATION, failure));
	if (failure->related.count) {
		td_backtrace_deinit(&failure->at.stack);
		failure->at = failure->related.items[--failure->related.count].at;
	}
	return NULL;
}

struct td_error *td_clue_read_report(struct td_inquiry *inquiry, size_t line,
				     struct td_failure *failure)
{
	const struct td_console_line *lines = inquiry->console.lines.items;
	struct printed_stack stack = stack_after(inquiry, line);
	if (strstr(lines[line].text, " leak of "))
		return move_to_leak(&stack, failure);
	size_t end = TD_MIN(inquiry->console.lines.count, line + MAX_REPORT_LINES);
	while (++line < end &&
	       !td_name_matches(lines[line].text,
				"SUMMARY: *|*: runtime error: *|*ERROR: *Sanitizer*")) {
		stack = stack_after(inquiry, line);
		for (size_t i = 0; i < TD_COUNT(headings); i++)
			if (td_name_matches(lines[line].text, headings[i].heading))
				TD_TRY(add_related(&stack, headings[i].role, failure));
	}
	return NULL;
}
