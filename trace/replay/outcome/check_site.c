// Where the check of an unknown harness stands, when a helper reports it.

#include "trace/replay/outcome/clues.h"

#define MAX_HELPER_DEPTH 4

// Overloads and the instances of a template count as one function.
static bool is_same_function(const char *a, const char *b)
{
	size_t length = a ? strcspn(a, "<") : 0;
	return a && b && length == strcspn(b, "<") && !strncmp(a, b, length);
}

static struct td_error *count_callers(struct td_survey *survey, const char *function, size_t *ret)
{
	struct td_trace *trace = survey->trace;
	TD_CLEANUP(td_map_free) struct td_map calls = { 0 };
	td_vec_each (ran, &survey->blocks) {
		const struct td_block *block = td_trace_block(trace, ran->number);
		uint32_t number = TD_NO_BLOCK;
		if (ran->number)
			TD_TRY(td_block_target(trace, block, &number));
		const struct td_block *target = td_trace_block(trace, number);
		if (number && target->is_entry &&
		    is_same_function(function, td_survey_name(survey, target->function)))
			TD_TRY(td_map_put(&calls, td_block_end(block), true));
	}
	*ret = calls.count;
	td_index_each (row, &trace->db,
		       "SELECT DISTINCT function, call_file, call_line FROM inlinings")
		*ret += is_same_function(function, td_index_text(&row, 0));
	return td_index_check(&trace->db);
}

// Whether the frame is in a call that was given a literal.
static bool passes_literal(const struct td_inquiry *inquiry, const struct td_backtrace_frame *frame)
{
	td_vec_each (site, &inquiry->sites) {
		const struct td_block *block = td_trace_block(inquiry->survey.trace, site->block);
		if (site->text && frame->address - block->address < block->size)
			return true;
	}
	return false;
}

// Whether the moment's function only hands on the words that it got from its caller.
static bool relays(const struct td_inquiry *inquiry, const struct td_moment *moment)
{
	const struct td_backtrace_frame *frame = td_moment_frame(moment);
	return moment->frame + 1 < moment->stack.frames.count && !passes_literal(inquiry, frame) &&
	       passes_literal(inquiry, frame + 1);
}

// A function that reports or relays for several callers is not the check, nor is one that is named
// so.
static struct td_error *is_helper(struct td_inquiry *inquiry, const struct td_moment *moment,
				  const char *callee, bool *ret)
{
	const char *function = td_moment_frame(moment)->function;
	*ret = is_same_function(function, callee) ||
	       (td_name_matches(function, "*fail*|*Fail*|*ssert*|*xpect*|*eport*") &&
		!td_name_matches(function, td_test_names));
	if (*ret || !function || (callee && !relays(inquiry, moment)))
		return NULL;
	uint64_t key = td_map_hash(function, strlen(function));
	size_t callers = td_map_get(&inquiry->caller_counts, key);
	if (callers == TD_NONE)
		TD_TRY(count_callers(&inquiry->survey, function, &callers));
	*ret = callers > 1;
	return td_map_put(&inquiry->caller_counts, key, (uint32_t)callers);
}

// How many own frames lie before the one whose line it prints; 0 if there is none.
static int depth_of_line(const struct td_site *site, const struct td_moment *moment)
{
	int depth = 0;
	for (size_t i = moment->frame; i < moment->stack.frames.count; i++) {
		const struct td_backtrace_frame *frame = &moment->stack.frames.items[i];
		for (unsigned place = 0; frame->is_own && place < TD_ARGUMENTS; place++)
			if (frame->line && site->numbers[place] == frame->line)
				return depth;
		depth += frame->is_own;
	}
	return 0;
}

struct td_error *td_clue_leave_helpers(struct td_inquiry *inquiry, const struct td_site *site,
				       struct td_moment *moment)
{
	// A site that names its check is it, unless the compiler gave it its caller's constants.
	int named_depth = depth_of_line(site, moment);
	const char *callee = NULL;
	bool goes_on = td_moment_frame(moment);
	for (int depth = 0; goes_on && depth < MAX_HELPER_DEPTH; depth++) {
		const char *function = td_moment_frame(moment)->function;
		if (site->names_check)
			goes_on = depth < named_depth;
		else
			TD_TRY(is_helper(inquiry, moment, callee, &goes_on));
		if (goes_on)
			TD_TRY(td_moment_climb(moment, &goes_on));
		callee = function;
	}
	return NULL;
}
