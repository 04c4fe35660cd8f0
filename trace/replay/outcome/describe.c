// From a clue to a failure: its place in own code, its test and its message.

#include "base/text.h"
#include "trace/replay/outcome/clues.h"
#include "trace/replay/outcome/test_helpers.h"

// A framework may throw a few times itself before it reports.
#define MAX_ORIGINS 4

static uint64_t floor_of(const struct td_inquiry *inquiry, const struct td_clue *clue)
{
	const struct td_test_range *range =
		td_tests_range_from(inquiry->tests, clue->thread->id, clue->index);
	return range && range->start <= clue->index ? range->start : 0;
}

// Leaves `at` unreached if own code led to none.
static struct td_error *find_origin(struct td_inquiry *inquiry, const struct td_clue *clue,
				    struct td_moment *at)
{
	uint64_t floor = floor_of(inquiry, clue);
	struct td_wanted_names wanted = { &inquiry->survey, clue->rule.origin };
	TD_AUTO_LOOKOUT struct td_lookout lookout = { &inquiry->survey, td_judge_by_name, &wanted };
	TD_AUTO_VEC struct td_sightings origins = { 0 };
	TD_TRY(td_lookout_backward(&lookout, (struct td_stint){ clue->thread, floor, clue->index },
				   MAX_ORIGINS, &origins));
	at->is_reached = false;
	for (size_t i = 0; i < origins.count && !at->is_reached; i++)
		TD_TRY(td_moment_read_within(clue->thread, floor, origins.items[i].index, at));
	return NULL;
}

static struct td_error *find_test(const struct td_inquiry *inquiry, struct td_failure *failure)
{
	const struct td_moment *at = &failure->at;
	if (failure->test == TD_NONE)
		failure->test = td_tests_at(inquiry->tests, at->thread.id, at->index);
	if (failure->test != TD_NONE || failure->kind == TD_FAILURE_EXIT)
		return NULL;
	return td_tests_meanwhile(inquiry->tests, &at->thread, at->index, &failure->test);
}

struct td_error *td_clue_place(struct td_inquiry *inquiry, const struct td_clue *clue,
			       struct td_failure *failure)
{
	struct td_moment *at = &failure->at;
	failure->kind = clue->rule.kind;
	failure->test = clue->test;
	failure->is_inferred = clue->is_inferred;
	uint64_t floor = floor_of(inquiry, clue);
	TD_TRY(td_moment_read_within(clue->thread, floor, clue->index, at));
	if (clue->rule.origin && !at->is_interrupted) {
		TD_TRY(find_origin(inquiry, clue, at));
		if (!at->is_reached)
			TD_TRY(td_moment_read_within(clue->thread, floor, clue->index, at));
	}
	if (at->is_interrupted &&
	    (failure->kind == TD_FAILURE_CHECK || failure->kind == TD_FAILURE_EXCEPTION))
		failure->kind = TD_FAILURE_CRASH;
	if (clue->may_be_in_helper)
		TD_TRY(td_clue_leave_helpers(inquiry, clue->site, at));
	return find_test(inquiry, failure);
}

static bool names_own_frame(const char *text, const struct td_moment *at)
{
	td_vec_each (frame, &at->stack.frames) {
		if (frame->is_own && td_text_names_place(text, frame->file, frame->line))
			return true;
	}
	return false;
}

// Failures come in order and take their lines, so the first that is left is the right one.
static size_t find_line(const struct td_console *console, const struct td_clue *clue,
			const struct td_moment *at)
{
	const char *says = *clue->says ? clue->says : clue->rule.says;
	says = says ?: clue->rule.says_place ? "*" : NULL;
	size_t count = console->lines.count;
	size_t first = says ? td_console_find(console, 0, says) : count;
	for (size_t line = first; line < count; line = td_console_find(console, line + 1, says))
		if (names_own_frame(console->lines.items[line].text, at))
			return line;
	return clue->rule.says_place ? count : first;
}

// Go names the caller of a function that declares itself a helper.
static struct td_error *climb_to_named(const char *text, struct td_moment *at)
{
	for (bool goes_on = names_own_frame(text, at); goes_on;) {
		const struct td_backtrace_frame *frame = td_moment_frame(at);
		goes_on = !td_text_names_place(text, frame->file, frame->line);
		if (goes_on)
			TD_TRY(td_moment_climb(at, &goes_on));
	}
	return NULL;
}

// The function of one of Go's subtests does not tell its name.
static struct td_error *rename_test(const struct td_console *console, size_t line,
				    struct td_test *test)
{
	const struct td_console_line *lines = console->lines.items;
	const char *heading = test->framework ? test->framework->heading : NULL;
	size_t indent = strspn(lines[line].text, " ");
	while (heading && indent && line--) {
		const char *text = lines[line].text;
		if (strspn(text, " ") >= indent)
			continue;
		if (!td_name_matches(text, heading))
			break;
		for (int word = 0; word < 2; word++) {
			text += strspn(text, " ");
			text += strcspn(text, " ");
		}
		text += strspn(text, " ");
		char *name;
		TD_TRY_ALLOC(name, strndup(text, strcspn(text, " ")));
		free(test->name);
		test->name = name;
		break;
	}
	return NULL;
}

static char *make_fallback(const struct td_trace *trace, const struct td_clue *clue,
			   const struct td_failure *failure)
{
	const struct td_recording *recording = &trace->bundle.recording;
	if (failure->kind == TD_FAILURE_EXIT)
		return td_format("the command exited with status %d", recording->exit_status);
	if (failure->kind == TD_FAILURE_CRASH && recording->signal &&
	    clue->thread->id == trace->main_thread)
		return td_format("killed by %s", recording->signal);
	if (failure->kind != clue->rule.kind)
		return strdup("the test got a signal");
	// A program that aborts loses what stdio had buffered.
	TD_AUTO_WRITER struct td_writer said = { 0 };
	if (clue->site && clue->site->text)
		td_site_render(clue->site, &said);
	else
		td_write_text(&said, clue->rule.fallback ?: "a check failed");
	TD_CLEANUP(td_error_freep) struct td_error *err = td_writer_finish(&said);
	return err ? NULL : td_trimmed(said.data);
}

struct td_error *td_clue_describe(struct td_inquiry *inquiry, const struct td_clue *clue,
				  struct td_failure *failure)
{
	struct td_console *console = &inquiry->console;
	size_t line = find_line(console, clue, &failure->at);
	if (line == console->lines.count) {
		if (!clue->rule.needs_message)
			TD_TRY_ALLOC(failure->message,
				     make_fallback(inquiry->survey.trace, clue, failure));
		return NULL;
	}
	TD_TRY(td_console_take(console, line, clue->rule.more_lines, &failure->message));
	if (clue->rule.says_place)
		TD_TRY(climb_to_named(console->lines.items[line].text, &failure->at));
	if (failure->test != TD_NONE)
		TD_TRY(rename_test(console, line, &inquiry->tests->list.items[failure->test]));
	if (failure->kind != TD_FAILURE_SANITIZER)
		return NULL;
	TD_TRY(td_clue_read_report(inquiry, line, failure));
	return find_test(inquiry, failure);
}
