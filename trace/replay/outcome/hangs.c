#include "trace/replay/outcome/hangs.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/writer.h"
#include "trace/replay/outcome/waits.h"

// The likeliest to be at fault come first.
enum rank {
	SPINS,
	LOCKS,
	LEADS, // a test's own thread, or the main one; or it has something to hand over
	WAITS_ALONE,
	SLEEPS, // it may poll for what never comes, or only tick in the background
	IDLES,	// several wait for work at one place, as a pool does
	JOINS,
};

struct suspect {
	struct td_wait *wait;
	enum rank rank;
	uint64_t count; // of the threads or goroutines that it stands for
};

// A TD_VEC.
struct suspects {
	struct suspect *items;
	size_t count, capacity;
};

static bool leads(const struct td_wait *wait)
{
	td_vec_each (frame, &wait->at.stack.frames)
		if (td_text_equal(frame->function, "testing.tRunner") ||
		    td_text_equal(frame->function, "runtime.main") ||
		    (frame->function && td_starts_with(frame->function, "test::run_test")))
			return true;
	return !wait->goroutine && wait->at.thread.tid == wait->at.thread.pid;
}

static enum rank rank_alone(const struct td_wait *wait)
{
	switch (wait->kind) {
	case TD_WAIT_SPIN:
	case TD_WAIT_RUNNING:
		return SPINS;
	case TD_WAIT_MUTEX:
		return LOCKS;
	case TD_WAIT_SEND:
	case TD_WAIT_WRITE:
		return LEADS;
	case TD_WAIT_JOIN:
		return JOINS;
	default:
		if (leads(wait))
			return LEADS;
		if (wait->count > 1)
			return IDLES;
		return wait->kind == TD_WAIT_SLEEP ? SLEEPS : WAITS_ALONE;
	}
}

static bool is_alike(const struct td_wait *a, const struct td_wait *b)
{
	const struct td_backtrace_frame *x = td_moment_frame(&a->at), *y = td_moment_frame(&b->at);
	return a->kind == b->kind && x->offset == y->offset && td_text_equal(x->module, y->module);
}

static struct td_error *add_suspect(struct suspects *suspects, struct td_wait *wait)
{
	enum rank rank = rank_alone(wait);
	td_vec_each (other, suspects) {
		if (rank < WAITS_ALONE || other->rank < WAITS_ALONE || !is_alike(wait, other->wait))
			continue;
		other->count += wait->count;
		other->rank = TD_MAX(other->rank, (enum rank)IDLES);
		return NULL;
	}
	return td_vec_push(suspects, (struct suspect){ wait, rank, wait->count });
}

// Of equals the newest comes first: the old may be left over from a test that passed.
static int compare_suspects(const void *a, const void *b)
{
	const struct suspect *x = a, *y = b;
	return TD_COMPARE(x->rank, y->rank) ?: TD_COMPARE(y->wait, x->wait);
}

static void describe(const struct suspect *suspect, uint32_t end, struct td_writer *out)
{
	const struct td_wait *wait = suspect->wait;
	td_writef(out, "%s: ",
		  end == TD_PROCESS_DEADLOCKED ? "all goroutines are asleep" :
		  end == TD_PROCESS_TIMED_OUT  ? "the test timed out" :
						 "the run was cut off");
	// The id would be taken for the one in Go's own traceback.
	if (wait->goroutine)
		td_writef(out, "a goroutine%s", wait->goroutine->is_certain ? "" : " probably");
	else
		td_writef(out, "thread %" PRIu64, wait->at.thread.tid);
	td_writef(out, " %s", td_wait_kind_phrase(wait->kind));
	if (wait->callee)
		td_writef(out, " in %s", wait->callee);
	const struct td_loop *loop = &wait->loop;
	const char *comma = wait->callee ? "," : "";
	if (loop->first_line != loop->last_line)
		td_writef(out, "%s in the loop at lines %u-%u", comma, loop->first_line,
			  loop->last_line);
	else if (loop->first_line)
		td_writef(out, "%s in the loop at line %u", comma, loop->first_line);
	if (suspect->count > 1)
		td_writef(out, ", like %" PRIu64 " more", suspect->count - 1);
}

// Takes over the wait's stack.
static struct td_error *add_failure(const struct suspect *suspect, uint32_t end,
				    struct td_tests *tests, struct td_failures *failures)
{
	struct td_moment *at = &suspect->wait->at;
	uint32_t test = td_tests_at(tests, at->thread.id, at->index);
	// A worker that idles may have been left behind by a test that passed.
	if (test != TD_NONE && suspect->rank > LEADS && !leads(suspect->wait))
		test = tests->list.items[test].has_failed ? test : TD_NONE;
	if (test != TD_NONE)
		tests->list.items[test].has_failed = true;
	failures->total++;
	if (failures->list.count == TD_MAX_FAILURES)
		return NULL;
	TD_AUTO_WRITER struct td_writer message = { 0 };
	describe(suspect, end, &message);
	TD_TRY(td_writer_finish(&message));
	TD_TRY(td_vec_push(&failures->list,
			   (struct td_failure){ TD_FAILURE_HANG, test, .at = *at }));
	*at = (struct td_moment){ 0 };
	TD_TRY_ALLOC(td_vec_last(&failures->list)->message, strdup(message.data));
	return NULL;
}

// Go ends a program that hangs with an exit status.
static struct td_error *may_have_hung(struct td_trace *trace, bool *ret)
{
	*ret = td_was_cut_off(trace);
	const struct td_recording *recording = &trace->bundle.recording;
	bool has_passed = recording->has_exit_status && !recording->exit_status;
	return *ret || has_passed ? NULL : td_goroutines_exist(trace, ret);
}

struct td_error *td_hangs_find(struct td_trace *trace, struct td_tests *tests,
			       struct td_failures *failures)
{
	bool is_possible = false;
	TD_TRY(may_have_hung(trace, &is_possible));
	if (!is_possible)
		return NULL;
	TD_CLEANUP(td_waits_deinit) struct td_waits waits = { 0 };
	TD_TRY(td_waits_read(trace, TD_MAX_HUNG_THREADS, &waits));
	TD_AUTO_VEC struct suspects suspects = { 0 };
	td_vec_each (wait, &waits.list) {
		uint32_t end = td_map_get(&waits.ends, wait->at.thread.pid);
		if (end == TD_NONE ? td_was_cut_off(trace) : end != TD_PROCESS_ENDED)
			TD_TRY(add_suspect(&suspects, wait));
	}
	td_vec_sort(&suspects, compare_suspects);
	for (size_t i = 0; i < TD_MIN(suspects.count, (size_t)TD_MAX_HANGS); i++) {
		const struct suspect *suspect = &suspects.items[i];
		TD_TRY(add_failure(suspect, td_map_get(&waits.ends, suspect->wait->at.thread.pid),
				   tests, failures));
	}
	return NULL;
}
