#include "trace/replay/outcome/waits.h"

#include "base/text.h"
#include "trace/replay/cursor.h"

// The frames from a function that ends a process to its system call.
#define MAX_ENDING_FRAMES 4

static bool is_among(const char *name, const char *const *names)
{
	while (*names && !td_text_equal(name, *names))
		names++;
	return *names;
}

bool td_was_cut_off(const struct td_trace *trace)
{
	static const char *const signals[] = { "SIGKILL", "SIGTERM", "SIGINT",	"SIGQUIT",
					       "SIGHUP",  "SIGALRM", "SIGXCPU", NULL };
	const struct td_recording *recording = &trace->bundle.recording;
	td_vec_each (warning, &trace->bundle.warnings.list)
		if (td_text_equal(warning->code, "interrupted"))
			return true;
	// timeout(1) exits with 124, and a shell with 128 and the signal that killed its child.
	int status = recording->has_exit_status ? recording->exit_status : 0;
	return recording->timed_out || is_among(recording->signal, signals) || status == 124 ||
	       status == 128 + 9 || status == 128 + 15;
}

static bool has_frame(const struct td_backtrace *stack, const char *prefix)
{
	td_vec_each (frame, &stack->frames)
		if (frame->function && td_starts_with(frame->function, prefix))
			return true;
	return false;
}

static bool ends_process(const struct td_backtrace *stack)
{
	static const char *const names[] = {
		"_exit", "_Exit", "raise", "kill", "abort", "runtime.exit", "runtime.exit.abi0",
		NULL
	};
	for (size_t i = 0; i < TD_MIN(stack->frames.count, (size_t)MAX_ENDING_FRAMES); i++)
		if (is_among(stack->frames.items[i].function, names))
			return true;
	return false;
}

// An enum td_process_end, or TD_NONE.
static uint32_t find_end(const struct td_backtrace *stack)
{
	if (has_frame(stack, "runtime.checkdead"))
		return TD_PROCESS_DEADLOCKED;
	if (has_frame(stack, "testing.(*M).startAlarm."))
		return TD_PROCESS_TIMED_OUT;
	return ends_process(stack) ? TD_PROCESS_ENDED : TD_NONE;
}

static const char *find_callee(const struct td_backtrace_frame *frames, size_t caller)
{
	// The name in another module is better known than that of a wrapper in a header.
	for (size_t i = caller; i--;)
		if (frames[i].function && !td_text_equal(frames[i].module, frames[caller].module))
			return frames[i].function;
	return caller ? frames[caller - 1].function : NULL;
}

static struct td_error *find_blocked(const struct td_wait *wait, bool *ret)
{
	const struct td_replay_thread *thread = &wait->at.thread;
	TD_AUTO_CURSOR struct td_cursor cursor = { thread, .skips_empty_pieces = true };
	struct td_cursor_item item;
	TD_TRY(td_cursor_block_at(&cursor, wait->at.stack.at, &item));
	*ret = td_trace_block(thread->trace, item.block)->exit == TD_EXIT_FAR_CALL ||
	       (wait->goroutine && wait->goroutine->state == TD_GOROUTINE_WAITING);
	return NULL;
}

static struct td_error *classify(struct td_wait *wait)
{
	struct td_moment *at = &wait->at;
	bool is_blocked = false;
	TD_TRY(find_blocked(wait, &is_blocked));
	// Go's preemption is no call.
	if (is_blocked || !wait->goroutine)
		wait->callee = find_callee(at->stack.frames.items, at->frame);
	wait->kind = is_blocked ?
			     td_wait_kind_of(at->stack.frames.items, at->frame, &wait->callee) :
			     TD_WAIT_RUNNING;
	if (wait->kind == TD_WAIT_RUNNING || wait->kind == TD_WAIT_SLEEP)
		TD_TRY(td_loop_find(&at->thread, wait->goroutine, &at->stack,
				    is_blocked ? 0 : TD_LOOP_WINDOW, &wait->loop));
	if (!wait->loop.is_found)
		return NULL;
	at->frame = wait->loop.frame;
	if (wait->kind == TD_WAIT_RUNNING) {
		wait->kind = TD_WAIT_SPIN;
		wait->callee = NULL;
	}
	return NULL;
}

static void wait_deinit(struct td_wait *wait)
{
	td_backtrace_deinit(&wait->at.stack);
}

// Replaces `moment`. Unlike td_moment_read(), it does not look back for own code that has returned.
static struct td_error *read_moment(const struct td_replay_thread *thread, uint64_t index,
				    struct td_moment *moment)
{
	td_backtrace_deinit(&moment->stack);
	*moment = (struct td_moment){
		*thread, index, { .limit = TD_MAX_FAILURE_FRAMES }, .is_reached = true
	};
	TD_TRY(td_backtrace_at(thread, index, &moment->stack));
	while (td_moment_frame(moment) && !td_moment_frame(moment)->is_own)
		moment->frame++;
	return NULL;
}

// Takes over `wait`, unless it had left own code, as a thread that exited has.
static struct td_error *add_wait(struct td_waits *waits, struct td_wait *wait)
{
	if (!td_moment_frame(&wait->at) || ends_process(&wait->at.stack) ||
	    has_frame(&wait->at.stack, "pthread_exit"))
		return NULL;
	TD_TRY(classify(wait));
	TD_TRY(td_vec_push(&waits->list, *wait));
	*wait = (struct td_wait){ 0 };
	return NULL;
}

// A framework's handler reports the signal that cuts the run off, and then ends the process. What
// matters is where that signal found the thread.
static struct td_error *go_before_handler(struct td_moment *moment)
{
	uint64_t entry = 0;
	td_vec_each (frame, &moment->stack.frames)
		if (frame->is_handler && frame->has_entry)
			entry = frame->entered_at;
	if (!entry)
		return NULL;
	struct td_replay_thread thread = moment->thread;
	return read_moment(&thread, entry - 1, moment);
}

static struct td_error *add_thread(struct td_waits *waits, const struct td_goroutines *goroutines,
				   const struct td_replay_thread *thread)
{
	uint64_t last = thread->instructions - 1;
	TD_CLEANUP(wait_deinit) struct td_wait wait = { .count = 1 };
	TD_TRY(read_moment(thread, last, &wait.at));
	if (td_was_cut_off(thread->trace) && ends_process(&wait.at.stack))
		TD_TRY(go_before_handler(&wait.at));
	uint32_t end = find_end(&wait.at.stack), known = td_map_get(&waits->ends, thread->pid);
	if (end != TD_NONE && (known == TD_NONE || end > known))
		TD_TRY(td_map_put(&waits->ends, thread->pid, end));
	const struct td_stretch *stretch = td_stretch_before(goroutines, thread->id, last);
	return stretch && last < stretch->era_end ? NULL : add_wait(waits, &wait);
}

static struct td_error *add_goroutine(struct td_waits *waits,
				      const struct td_goroutines *goroutines, uint32_t number,
				      uint64_t count)
{
	const struct td_goroutine *goroutine = &goroutines->all.items[number];
	const struct td_stretch *last = &goroutines->stretches.items[goroutine->last];
	TD_CLEANUP(wait_deinit)
	struct td_wait wait = { .goroutine = goroutine,
				.goroutine_id = number + 1,
				.count = count };
	TD_TRY(read_moment(&goroutines->threads.items[last->thread], last->start + last->count - 1,
			   &wait.at));
	return add_wait(waits, &wait);
}

// Goroutines that are parked with one stack.
struct alike {
	uint32_t first, count;
};

static struct td_error *add_goroutines(struct td_waits *waits,
				       const struct td_goroutines *goroutines)
{
	TD_AUTO_VEC TD_VEC(struct alike) groups = { 0 };
	TD_CLEANUP(td_map_free) struct td_map by_stack = { 0 };
	for (uint32_t i = 0; i < goroutines->all.count; i++) {
		const struct td_goroutine *goroutine = &goroutines->all.items[i];
		if (goroutine->state >= TD_GOROUTINE_DEAD)
			continue;
		bool is_parked = goroutine->state == TD_GOROUTINE_WAITING;
		uint64_t key = goroutine->pid << 32 | goroutine->stack;
		uint32_t group = is_parked ? td_map_get(&by_stack, key) : TD_NONE;
		if (group != TD_NONE) {
			groups.items[group].count++;
			continue;
		}
		if (is_parked)
			TD_TRY(td_map_put(&by_stack, key, (uint32_t)groups.count));
		TD_TRY(td_vec_push(&groups, (struct alike){ i, 1 }));
	}
	for (size_t i = 0; i < groups.count; i++)
		if (!i || groups.count - i <= TD_MAX_WAITING_STACKS)
			TD_TRY(add_goroutine(waits, goroutines, groups.items[i].first,
					     groups.items[i].count));
	return NULL;
}

struct td_error *td_waits_read(struct td_trace *trace, size_t max_threads, struct td_waits *waits)
{
	const struct td_goroutines *goroutines = NULL;
	TD_TRY(td_goroutines_get(trace, &goroutines));
	TD_AUTO_VEC struct td_replay_threads threads = { 0 };
	TD_TRY(td_trace_threads(trace, &threads));
	waits->threads = threads.count;
	waits->examined_threads = TD_MIN(threads.count, max_threads);
	for (size_t i = 0; i < threads.count; i++)
		if (threads.items[i].instructions &&
		    (threads.count - i <= max_threads || threads.items[i].id == trace->main_thread))
			TD_TRY(add_thread(waits, goroutines, &threads.items[i]));
	return add_goroutines(waits, goroutines);
}

void td_waits_deinit(struct td_waits *waits)
{
	td_vec_each (wait, &waits->list)
		wait_deinit(wait);
	td_vec_free(&waits->list);
	td_map_free(&waits->ends);
}
