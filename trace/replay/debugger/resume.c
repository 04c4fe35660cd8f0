#include "trace/replay/debugger/resume.h"

#include "trace/replay/debugger/leap.h"
#include "trace/replay/search/find.h"

struct goal {
	const struct td_program_thread *strand;
	uint64_t index;
	enum td_halt_reason reason;
};

struct runner {
	const struct td_debuggee *debuggee;
	const struct td_resumption *order;
	const struct td_program_thread *strand; // that was resumed
	uint64_t from;				// in that
	bool is_backward, is_alone;
	struct td_target target;
	struct td_matcher matcher;
};

static void runner_deinit(struct runner *runner)
{
	td_matcher_deinit(&runner->matcher);
	td_target_deinit(&runner->target);
}

// The goal of a step to `index`, which may be TD_OUTSIDE.
static struct goal step_goal(const struct runner *runner, uint64_t index)
{
	const struct td_program_thread *strand = runner->strand;
	if (index >= strand->start && index < strand->end)
		return (struct goal){ strand, index, TD_HALT_STEP };
	return runner->is_backward ? (struct goal){ strand, strand->start, TD_HALT_START } :
				     (struct goal){ strand, strand->end - 1, TD_HALT_END };
}

static struct td_error *find_far_end(const struct runner *runner, struct goal *ret)
{
	const struct td_debuggee *debuggee = runner->debuggee;
	*ret = step_goal(runner, TD_OUTSIDE);
	if (runner->is_alone)
		return NULL;
	*ret = (struct goal){ debuggee->last, debuggee->last->end - 1, ret->reason };
	uint64_t earliest = UINT64_MAX;
	for (size_t i = debuggee->strands.count; runner->is_backward && i--;) {
		const struct td_program_thread *strand = &debuggee->strands.items[i];
		uint64_t tsc = 0;
		TD_TRY(td_debuggee_time(debuggee, strand, strand->start, &tsc));
		if (tsc <= earliest)
			*ret = (struct goal){ strand, strand->start, TD_HALT_START };
		earliest = TD_MIN(earliest, tsc);
	}
	return NULL;
}

// Replaces `goal` if `strand` meets a breakpoint on the way there, or at it.
static struct td_error *search_strand(struct runner *runner, const struct td_program_thread *strand,
				      struct goal *goal, uint64_t *goal_tsc)
{
	const struct td_debuggee *debuggee = runner->debuggee;
	struct td_standing now;
	TD_TRY(td_debuggee_standing(debuggee, strand, &now));
	uint64_t far = goal->index + !runner->is_backward, hit = TD_OUTSIDE;
	if (strand != goal->strand)
		TD_TRY(td_debuggee_meet(debuggee, strand, goal->strand, *goal_tsc, &far));
	// The debugger has seen a thread that the moment names, but not yet one that stopped with
	// it.
	bool is_seen = now.is_named || (strand == runner->strand && runner->order->is_step);
	if (is_seen)
		now.index = TD_MIN(now.index, strand->end - 1);
	runner->matcher.thread = &strand->thread;
	TD_TRY(td_find_nearest(&runner->matcher, runner->is_backward ? far : now.index + is_seen,
			       runner->is_backward ? now.index : far, runner->order->direction,
			       &hit));
	if (hit == TD_OUTSIDE)
		return NULL;
	*goal = (struct goal){ strand, hit, TD_HALT_BREAKPOINT };
	return td_debuggee_time(debuggee, strand, hit, goal_tsc);
}

static struct td_error *search(struct runner *runner, bool is_alone, struct goal *goal)
{
	if (!runner->target.ranges.count)
		return NULL;
	uint64_t tsc = 0;
	TD_TRY(td_debuggee_time(runner->debuggee, goal->strand, goal->index, &tsc));
	td_vec_each (strand, &runner->debuggee->strands)
		if (!is_alone || strand == runner->strand)
			TD_TRY(search_strand(runner, strand, goal, &tsc));
	return NULL;
}

// Where the step would end if it passed nothing, and where it does if it passes all that it may.
static struct td_error *plan_step(const struct runner *runner, uint64_t *ret_near,
				  uint64_t *ret_far)
{
	const struct td_resumption *order = runner->order;
	const struct td_replay_thread *thread = &runner->strand->thread;
	*ret_near = runner->is_backward ? runner->from - 1 : runner->from + 1;
	if (!runner->is_backward && order->range_end)
		TD_TRY(td_leap_leave_range(thread, runner->from, order->range_start,
					   order->range_end, ret_near));
	*ret_far = *ret_near;
	if (order->unit == TD_STEP_INSTRUCTION || *ret_near >= thread->instructions)
		return NULL;
	const struct td_leap leap = { thread, order->direction, order->unit, order->inlined };
	if (order->is_looping) {
		TD_TRY(td_leap_pass_loop(&leap, runner->from, ret_far));
		if (runner->is_backward ? *ret_far < *ret_near : *ret_far > *ret_near)
			return NULL;
	}
	TD_TRY(td_leap_pass_call(&leap, *ret_near, ret_far));
	if (order->takes_whole_line && runner->is_backward && *ret_far != TD_OUTSIDE)
		TD_TRY(td_leap_to_line_start(&leap, *ret_far, ret_far));
	return NULL;
}

// A debugger that goes on from a breakpoint must have seen the call in which it lies. So a step
// passes nothing that holds one.
static struct td_error *step(struct runner *runner, struct goal *ret, bool *ret_is_cut_short)
{
	uint64_t near = 0, far = 0;
	TD_TRY(plan_step(runner, &near, &far));
	if (far != near) {
		struct goal wanted = step_goal(runner, far);
		*ret = wanted;
		TD_TRY(search(runner, !runner->debuggee->is_timed, ret));
		*ret_is_cut_short = ret->strand != wanted.strand || ret->index != wanted.index;
		if (!*ret_is_cut_short)
			return NULL;
	}
	*ret = step_goal(runner, near);
	return search(runner, runner->is_alone, ret);
}

static struct td_error *run(struct runner *runner, struct goal *ret)
{
	const struct td_resumption *order = runner->order;
	uint64_t index = order->until;
	if (order->is_step)
		TD_TRY(td_leap_out(&(struct td_leap){ &runner->strand->thread, order->direction,
						      TD_STEP_OUT, order->inlined },
				   runner->from, order->up, &index));
	if (!order->is_step && index != TD_OUTSIDE &&
	    (runner->is_backward ? index > runner->from : index < runner->from))
		return td_error_new(TD_BAD_ARGUMENT, "the thread has passed that instruction");
	*ret = step_goal(runner, index);
	if (!order->is_step && index == TD_OUTSIDE)
		TD_TRY(find_far_end(runner, ret));
	return search(runner, runner->is_alone, ret);
}

static struct td_error *write_moment(const struct runner *runner, const struct goal *goal,
				     struct td_halt *halt)
{
	const struct td_thread_points *before = runner->debuggee->moment;
	bool has_stayed = goal->strand == runner->strand && goal->index == runner->from &&
			  runner->order->is_step;
	bool keeps_time = (runner->is_alone || has_stayed) && runner->debuggee->strands.count > 1;
	for (size_t i = 0; keeps_time && i < before->count; i++)
		if (!i || before->items[i].tid != halt->point.tid)
			TD_TRY(td_vec_push(&halt->moment, before->items[i]));
	TD_TRY(td_vec_push(&halt->moment, halt->point));
	struct td_debuggee after = *runner->debuggee;
	after.moment = &halt->moment;
	after.leader = keeps_time ? after.leader : goal->strand;
	halt->has_ended = td_debuggee_has_ended(&after);
	return NULL;
}

struct td_error *td_resume(const struct td_debuggee *debuggee,
			   const struct td_resumption *resumption, struct td_halt *halt)
{
	TD_CLEANUP(runner_deinit)
	struct runner runner = {
		debuggee,
		resumption,
		.is_backward = resumption->direction == TD_BACKWARD,
		.is_alone = resumption->is_alone || !debuggee->is_timed,
		.matcher = { .targets = &runner.target, .target_count = 1 },
	};
	TD_TRY(td_debuggee_find(debuggee, resumption->tid, &runner.strand));
	struct td_standing standing;
	TD_TRY(td_debuggee_standing(debuggee, runner.strand, &standing));
	runner.from = TD_MIN(standing.index, runner.strand->end - 1);
	if (resumption->breakpoint_count)
		TD_TRY(td_target_addresses(&runner.target, debuggee->trace, resumption->breakpoints,
					   resumption->breakpoint_count));
	struct goal goal;
	if (resumption->is_step && resumption->unit != TD_STEP_OUT)
		TD_TRY(step(&runner, &goal, &halt->is_cut_short));
	else
		TD_TRY(run(&runner, &goal));
	halt->reason = goal.reason;
	halt->point = (struct td_thread_point){ goal.strand->thread.tid, goal.index };
	return write_moment(&runner, &goal, halt);
}
