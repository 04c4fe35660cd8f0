#include "trace/replay/outcome/failures.h"

#include "trace/replay/harness/bodies.h"
#include "trace/replay/outcome/clues.h"
#include "trace/replay/outcome/hangs.h"
#include "trace/replay/time.h"

#define MAX_CLUES_IN_VAIN 200
#define MAX_REPORT_INSTRUCTIONS 200000
// Two sites so close are one, which jumps to a call that it shares.
#define MAX_JUMP_INSTRUCTIONS 32

const char *td_failure_kind_name(enum td_failure_kind kind)
{
	static const char *const names[] = { "check",	  "crash", "exception", "panic",
					     "sanitizer", "hang",  "exit" };
	return names[kind];
}

const char *td_related_role_name(enum td_related_role role)
{
	static const char *const names[] = { "free", "allocation", "race" };
	return names[role];
}

void td_failure_deinit(struct td_failure *failure)
{
	free(failure->message);
	td_backtrace_deinit(&failure->at.stack);
	td_vec_each (related, &failure->related)
		td_backtrace_deinit(&related->at.stack);
	td_vec_free(&failure->related);
}

static void inquiry_deinit(struct td_inquiry *inquiry)
{
	td_survey_deinit(&inquiry->survey);
	td_console_deinit(&inquiry->console);
	td_map_free(&inquiry->death_tests);
	td_map_free(&inquiry->caller_counts);
	td_vec_free(&inquiry->sites);
	td_vec_free(&inquiry->clues);
}

static struct td_error *gather_known(struct td_trace *trace, struct td_inquiry *inquiry)
{
	const struct td_recording *recording = &trace->bundle.recording;
	TD_TRY(td_survey_take(trace, &inquiry->survey));
	TD_TRY(td_death_tests_find(&inquiry->survey, &inquiry->death_tests));
	TD_TRY(td_clues_add_reports(inquiry));
	bool has_ended = (recording->has_exit_status || recording->signal) &&
			 !recording->timed_out && !inquiry->has_hung;
	return has_ended && inquiry->survey.threads.count ? td_clues_add_deaths(inquiry) : NULL;
}

// Whether it ends a child that its parent may have meant to die: one that runs no program of its
// own, or that a test started.
static bool is_doubtful(const struct td_inquiry *inquiry, const struct td_clue *clue)
{
	const struct td_bundle *bundle = &inquiry->survey.trace->bundle;
	if (!clue->rule.ends_process)
		return false;
	if (clue->test != TD_NONE)
		return inquiry->tests->list.items[clue->test].ranges.items->thread.pid !=
		       clue->thread->pid;
	td_vec_each (process, &bundle->processes) {
		if (process->pid == clue->thread->pid)
			return process > bundle->processes.items && !process->exec_tscs.count;
	}
	return false;
}

static size_t count_doubtful(const struct td_inquiry *inquiry)
{
	size_t count = 0;
	td_vec_each (clue, &inquiry->clues)
		count += is_doubtful(inquiry, clue);
	return count;
}

static struct td_error *count_deaths(struct td_trace *baseline, size_t *ret)
{
	struct td_tests none = { 0 };
	TD_CLEANUP(inquiry_deinit) struct td_inquiry inquiry = { .tests = &none };
	TD_TRY(gather_known(baseline, &inquiry));
	*ret = 0;
	td_vec_each (clue, &inquiry.clues)
		*ret += clue->rule.ends_process;
	return NULL;
}

// Such deaths count if a passing run has fewer or, without one, if nothing else went wrong.
static struct td_error *weigh_doubtful(struct td_inquiry *inquiry, struct td_trace *baseline)
{
	size_t doubtful = count_doubtful(inquiry), expected = 0, kept = 0;
	if (doubtful && baseline)
		TD_TRY(count_deaths(baseline, &expected));
	bool is_kept = !expected && (baseline || doubtful == inquiry->clues.count);
	is_kept |= expected < doubtful && doubtful == inquiry->clues.count;
	td_vec_each (clue, &inquiry->clues) {
		clue->is_inferred |= is_doubtful(inquiry, clue);
		if (is_kept || !is_doubtful(inquiry, clue))
			inquiry->clues.items[kept++] = *clue;
	}
	inquiry->clues.count = kept;
	return NULL;
}

static struct td_error *gather(struct td_trace *trace, struct td_inquiry *inquiry,
			       struct td_trace *const *baselines, size_t baseline_count)
{
	const struct td_recording *recording = &trace->bundle.recording;
	TD_TRY(td_console_read(trace, &inquiry->console));
	TD_TRY(gather_known(trace, inquiry));
	TD_TRY(td_clues_follow_listings(inquiry));
	bool has_exited = recording->has_exit_status && !recording->signal &&
			  !recording->timed_out && !inquiry->has_hung;
	bool is_explained = inquiry->clues.count > count_doubtful(inquiry);
	if ((recording->has_exit_status || recording->signal || recording->timed_out) &&
	    !(inquiry->tests->framework && is_explained))
		TD_TRY(td_clues_add_inferred(inquiry, baselines, baseline_count,
					     has_exited && !is_explained));
	TD_TRY(weigh_doubtful(inquiry, baseline_count ? baselines[0] : NULL));
	if (has_exited && !inquiry->clues.count && inquiry->survey.threads.count)
		TD_TRY(td_clues_add_exit(inquiry));
	return NULL;
}

static int compare_clues(const void *a, const void *b)
{
	const struct td_clue *x = a, *y = b;
	return TD_COMPARE(x->tsc, y->tsc)			?:
		       TD_COMPARE(x->thread->id, y->thread->id) ?:
								  TD_COMPARE(x->index, y->index);
}

// Only the first of each thread's can be among the first of all, so the others are not timed.
static struct td_error *put_in_order(struct td_inquiry *inquiry)
{
	td_vec_sort(&inquiry->clues, compare_clues);
	struct td_clue *clues = inquiry->clues.items;
	if (!inquiry->clues.count || clues->thread == td_vec_last(&inquiry->clues)->thread)
		return NULL;
	for (size_t i = 0, earlier = 0; i < inquiry->clues.count; i++) {
		earlier = i && clues[i].thread == clues[i - 1].thread ? earlier + 1 : 0;
		clues[i].tsc = UINT64_MAX;
		if (earlier < 2 * TD_MAX_FAILURES)
			TD_TRY(td_time_of(clues[i].thread, clues[i].index, &clues[i].tsc));
	}
	td_vec_sort(&inquiry->clues, compare_clues);
	return NULL;
}

// Whether own code aborted in the call that had just reported a check.
static bool is_bailing_out(const struct td_moment *at, const struct td_moment *report)
{
	const struct td_backtrace_frame *frame = td_moment_frame(at);
	bool aborts = false, was_there = false;
	for (size_t i = 0; i < at->frame; i++)
		aborts |= td_name_matches(at->stack.frames.items[i].function, "*abort");
	td_vec_each (former, &report->stack.frames)
		was_there |= frame && former->entered_at == frame->entered_at;
	return aborts && was_there && at->index - report->index < MAX_REPORT_INSTRUCTIONS;
}

// One failure may be reported in several calls, and then end its process.
static bool repeats(const struct td_failure *failure, const struct td_clue *clue,
		    const struct td_failure *last, const struct td_clue *last_clue)
{
	const struct td_backtrace_frame *a = td_moment_frame(&failure->at);
	const struct td_backtrace_frame *b = td_moment_frame(&last->at);
	if (failure->at.thread.id != last->at.thread.id || failure->kind == TD_FAILURE_SANITIZER)
		return false;
	const struct td_site *last_site = last_clue->site;
	if (last_site && clue->site && clue->site != last_site &&
	    clue->index - last_clue->index < MAX_JUMP_INSTRUCTIONS)
		return true;
	if (last_site && failure->kind == TD_FAILURE_CRASH)
		return is_bailing_out(&failure->at, &last->at);
	bool is_placed = failure->at.is_reached || last->kind == TD_FAILURE_CRASH;
	return (is_placed && failure->at.index == last->at.index) ||
	       (last_site && clue->site != last_site && a && b && a->entered_at == b->entered_at &&
		a->file == b->file && a->line == b->line);
}

// Leaves the list as it is if the clue turns out to be no failure of its own.
static struct td_error *add_failure(struct td_inquiry *inquiry, const struct td_clue *clue,
				    const struct td_clue *last, struct td_failures *failures)
{
	TD_TRY(td_vec_push(&failures->list, (struct td_failure){ 0 }));
	struct td_failure *failure = td_vec_last(&failures->list);
	TD_TRY(td_clue_place(inquiry, clue, failure));
	if (!last || !repeats(failure, clue, failure - 1, last))
		TD_TRY(td_clue_describe(inquiry, clue, failure));
	if (!failure->message) {
		td_failure_deinit(failure);
		failures->list.count--;
	}
	return NULL;
}

static struct td_error *make_failures(struct td_inquiry *inquiry, struct td_failures *failures)
{
	const struct td_clue *last = NULL;
	size_t in_vain = 0;
	td_vec_each (clue, &inquiry->clues) {
		uint32_t test = clue->test;
		size_t count = failures->list.count;
		if (clue->rule.needs_message &&
		    (count == TD_MAX_FAILURES || in_vain >= MAX_CLUES_IN_VAIN))
			continue;
		if (count < TD_MAX_FAILURES) {
			TD_TRY(add_failure(inquiry, clue, last, failures));
			in_vain += failures->list.count == count;
			if (failures->list.count == count)
				continue;
			last = clue;
			test = td_vec_last(&failures->list)->test;
		}
		failures->total++;
		if (test != TD_NONE)
			inquiry->tests->list.items[test].has_failed = true;
	}
	return NULL;
}

struct td_error *td_failures_find(struct td_trace *trace, struct td_tests *tests,
				  struct td_trace *const *baselines, size_t baseline_count,
				  struct td_failures *failures)
{
	const struct td_recording *recording = &trace->bundle.recording;
	if (recording->has_exit_status && !recording->exit_status && !recording->signal &&
	    !recording->timed_out)
		return NULL;
	TD_CLEANUP(td_failures_deinit) struct td_failures hangs = { 0 };
	TD_TRY(td_hangs_find(trace, tests, &hangs));
	TD_CLEANUP(inquiry_deinit)
	struct td_inquiry inquiry = { .tests = tests, .has_hung = hangs.total };
	TD_TRY(gather(trace, &inquiry, baselines, baseline_count));
	TD_TRY(put_in_order(&inquiry));
	TD_TRY(make_failures(&inquiry, failures));
	failures->total += hangs.total;
	for (size_t i = 0; i < hangs.list.count && failures->list.count < TD_MAX_FAILURES; i++) {
		TD_TRY(td_vec_push(&failures->list, hangs.list.items[i]));
		hangs.list.items[i] = (struct td_failure){ 0 };
	}
	return NULL;
}

void td_failures_deinit(struct td_failures *failures)
{
	td_vec_each (failure, &failures->list)
		td_failure_deinit(failure);
	td_vec_free(&failures->list);
}
