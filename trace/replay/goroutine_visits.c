// Go leaves a goroutine by calling `mcall` or `morestack`, which never return, and enters one by a
// jump in `gogo`. So at that jump, the thread's frames are those of the goroutine that was left,
// and above them the scheduler's. `systemstack` and signals return as any call does.
#include "trace/replay/goroutine_visits.h"

#include "base/text.h"
#include "trace/index/stack/stack.h"
#include "trace/replay/cursor.h"
#include "trace/replay/go_statements.h"

enum role { UNSEEN, PLAIN, LEAVES, PARKS, EXITS, SCHEDULES, CHOOSES, CREATES };

struct scan {
	const struct td_replay_thread *thread;
	struct td_visits *visits;
	struct td_goroutines *goroutines;
	struct td_stack stack;
	struct td_recent_blocks recent;
	TD_VEC(uint8_t) roles;	  // by function
	struct td_map statements; // from a site to its function
	bool is_open;		  // the last visit
	size_t timed;		  // the visits before this have their `latest_tsc`
	struct td_go_visit next;  // as far as marks and the scheduler's frames tell
	bool next_is_goroutine;
};

static void scan_deinit(struct scan *scan)
{
	td_stack_deinit(&scan->stack);
	td_vec_free(&scan->roles);
	td_map_free(&scan->statements);
}

void td_visits_deinit(struct td_visits *visits)
{
	td_vec_free(&visits->list);
	td_vec_free(&visits->arrivals);
	td_vec_free(&visits->calls);
	td_vec_free(&visits->statements);
}

static enum role role_by_name(const char *name)
{
	static const struct {
		const char *name;
		enum role role;
	} known[] = {
		{ "runtime.mcall", LEAVES },	   { "runtime.morestack", LEAVES },
		{ "runtime.gopark", PARKS },	   { "runtime.coroswitch", PARKS },
		{ "runtime.goexit1", EXITS },	   { "runtime.coroexit", EXITS },
		{ "runtime.schedule", SCHEDULES }, { "runtime.stopm", SCHEDULES },
		{ "runtime.execute", CHOOSES },	   { "runtime.coroswitch_m", CHOOSES },
		{ "runtime.newproc", CREATES },
	};
	for (size_t i = 0; name && i < TD_COUNT(known); i++) {
		if (!td_starts_with(name, known[i].name))
			continue;
		const char *rest = name + strlen(known[i].name);
		if (!*rest || td_text_equal(rest, ".abi0"))
			return known[i].role;
	}
	return PLAIN;
}

// The function is that of a block for which `roles` has been given room.
static enum role role_of(struct scan *scan, uint32_t number)
{
	uint8_t *role = &scan->roles.items[number];
	if (*role == UNSEEN) {
		const struct td_source *source = &scan->thread->trace->source;
		const struct td_function *function = &source->blocks.functions[number];
		*role = (uint8_t)role_by_name(td_functions_name(
			source->code.modules.items[function->module].functions, function->number));
	}
	return *role;
}

// The position of the outermost frame with that role, or the count of frames.
static size_t find_frame(struct scan *scan, enum role role)
{
	size_t depth = 0;
	while (depth < scan->stack.frames.count &&
	       role_of(scan, scan->stack.frames.items[depth].function) != role)
		depth++;
	return depth;
}

static bool has_frame(struct scan *scan, enum role role)
{
	return find_frame(scan, role) < scan->stack.frames.count;
}

// `leaver` is the frame of mcall or morestack.
static enum td_goroutine_state state_after(struct scan *scan, size_t leaver)
{
	enum role caller = role_of(scan, scan->stack.frames.items[leaver - 1].function);
	if (caller == PARKS || caller == EXITS)
		return caller == PARKS ? TD_GOROUTINE_WAITING : TD_GOROUTINE_DEAD;
	return has_frame(scan, SCHEDULES) || has_frame(scan, CHOOSES) ? TD_GOROUTINE_RUNNABLE :
									TD_GOROUTINE_RUNNING;
}

// `end` is where its goroutine was left, and `index` where the thread's frames are.
static void close_visit(struct scan *scan, uint64_t end, uint64_t index,
			enum td_goroutine_state state)
{
	struct td_go_visit *visit = td_vec_last(&scan->visits->list);
	struct td_stretch *stretch = td_vec_last(&scan->goroutines->stretches);
	visit->arrivals.to = (uint32_t)scan->visits->arrivals.count;
	visit->calls.to = (uint32_t)scan->visits->calls.count;
	visit->statements.to = (uint32_t)scan->visits->statements.count;
	stretch->count = end - stretch->start;
	stretch->era_end = index;
	stretch->state = (uint8_t)state;
	scan->is_open = false;
}

// Closes the open visit by the thread's frames at `index`. `otherwise` holds if they show no
// leaving.
static struct td_error *leave(struct scan *scan, uint64_t index, enum td_goroutine_state otherwise)
{
	const struct td_frame *frames = scan->stack.frames.items;
	size_t leaver = find_frame(scan, LEAVES);
	if (!leaver || leaver == scan->stack.frames.count) {
		close_visit(scan, index, index, otherwise);
		return NULL;
	}
	for (const struct td_frame *frame = frames + 1; frame <= frames + leaver; frame++)
		TD_TRY(td_vec_push(&scan->visits->calls,
				   (struct td_parked_caller){
					   frame->resume, frame->site,
					   .is_interrupted = frame->kind >= TD_FRAME_HANDLER }));
	close_visit(scan, frames[leaver].start, index, state_after(scan, leaver));
	return NULL;
}

// Just before gogo's jump.
static struct td_error *prepare_switch(struct scan *scan, uint64_t index)
{
	bool was_open = scan->is_open;
	if (was_open)
		TD_TRY(leave(scan, index, TD_GOROUTINE_LOST));
	enum td_goroutine_state left =
		was_open ? td_vec_last(&scan->goroutines->stretches)->state : TD_GOROUTINE_LOST;
	scan->next.kind = left == TD_GOROUTINE_RUNNING ? TD_VISIT_GOES_ON : TD_VISIT_RESUMES;
	// A thread that ends with its goroutine jumps to the top of its own stack.
	scan->next_is_goroutine = left != TD_GOROUTINE_DEAD || has_frame(scan, CHOOSES);
	return NULL;
}

// Where the outermost frame stands. A signal may have come just as it got there.
static struct td_error *add_arrival(struct scan *scan, const struct td_block *block)
{
	const struct td_stack *stack = &scan->stack;
	return td_vec_push(&scan->visits->arrivals, stack->frames.count > 1 ?
							    stack->frames.items[1].resume :
							    block->address);
}

static struct td_error *open_visit(struct scan *scan, uint64_t index, const struct td_block *block)
{
	struct td_visits *visits = scan->visits;
	const struct td_frame *frame = scan->stack.frames.items;
	struct td_go_visit visit = scan->next;
	scan->goroutines->is_cut |= visits->list.count == TD_MAX_STRETCHES;
	if (scan->goroutines->is_cut)
		return NULL;
	if (frame->entered)
		visit.kind = TD_VISIT_BEGINS;
	// Without time, notes do not tell which of two threads ran a goroutine first.
	visit.has_note &= visit.earliest_tsc != 0;
	visit.function = frame->function;
	visit.left_tsc = visit.earliest_tsc;
	visit.latest_tsc = UINT64_MAX;
	visit.arrivals.from = (uint32_t)visits->arrivals.count;
	visit.calls.from = (uint32_t)visits->calls.count;
	visit.statements.from = (uint32_t)visits->statements.count;
	TD_TRY(td_vec_push(&visits->list, visit));
	TD_TRY(td_vec_push(
		&scan->goroutines->stretches,
		(struct td_stretch){ scan->thread->id, .start = index, .next = TD_NONE }));
	scan->is_open = true;
	return add_arrival(scan, block);
}

static struct td_error *add_statement(struct scan *scan, uint32_t site)
{
	uint32_t function = td_map_get(&scan->statements, site);
	if (function == TD_NONE)
		TD_TRY(td_go_statement_function(scan->thread->trace, site, &scan->recent,
						&function));
	if (function != TD_NONE)
		TD_TRY(td_map_put(&scan->statements, site, function));
	return td_vec_push(&scan->visits->statements, (struct td_go_statement){ site, function });
}

static struct td_error *take_entry(struct scan *scan, uint64_t index)
{
	const struct td_frame *top = td_vec_last(&scan->stack.frames);
	struct td_go_visit *visit = td_vec_last(&scan->visits->list);
	enum role role = role_of(scan, top->function);
	if (role == LEAVES && !visit->has_note)
		visit->left_tsc = scan->next.earliest_tsc;
	return role == CREATES && top->start == index && top->site ?
		       add_statement(scan, top->site) :
		       NULL;
}

static struct td_error *take_block(struct scan *scan, const struct td_cursor_item *item)
{
	struct td_stack *stack = &scan->stack;
	const struct td_block *from = &stack->blocks->items[stack->last_block];
	const struct td_block *to = &stack->blocks->items[item->block];
	bool switches = from->role == TD_STACK_ROLE_SWITCHES_STACKS &&
			from->exit == TD_EXIT_INDIRECT_JUMP && stack->pause != TD_PAUSE_GAP;
	bool returns = from->exit == TD_EXIT_RETURN && stack->frames.count == 1;
	if (TD_UNLIKELY(switches))
		TD_TRY(prepare_switch(scan, item->index));
	scan->recent.items[scan->recent.count++ % TD_RECENT_BLOCKS] = item->block;
	TD_TRY(td_stack_step(stack, item->index, item->block));
	if (TD_UNLIKELY(stack->blocks->function_count > scan->roles.count))
		TD_TRY(td_vec_resize(&scan->roles, stack->blocks->function_count));
	if (TD_UNLIKELY(stack->era_start == item->index)) {
		scan->visits->has_gaps |= !switches && item->index;
		if (!switches && !stack->is_complete && scan->thread->trace->omissions)
			scan->visits->whole_from_tsc =
				TD_MAX(scan->visits->whole_from_tsc, scan->next.earliest_tsc);
		if (scan->is_open)
			close_visit(scan, item->index, item->index, TD_GOROUTINE_LOST);
		if (switches && scan->next_is_goroutine)
			TD_TRY(open_visit(scan, item->index, to));
		scan->next.has_note = false;
		return NULL;
	}
	if (!scan->is_open)
		return NULL;
	if (TD_UNLIKELY(returns))
		return add_arrival(scan, to);
	return to->is_entry ? take_entry(scan, item->index) : NULL;
}

static void take_mark(struct scan *scan, const struct td_mark *mark)
{
	struct td_stack *stack = &scan->stack;
	td_stack_pause(stack, td_pause_of(mark), mark->address);
	if (mark->kind == TD_MARK_PTWRITE &&
	    stack->blocks->items[stack->last_block].role == TD_STACK_ROLE_SWITCHES_STACKS) {
		scan->next.note = (uint32_t)mark->value;
		scan->next.has_note = true;
	}
	if (!td_mark_has_owner(mark) || !mark->value)
		return;
	scan->next.earliest_tsc = TD_MAX(scan->next.earliest_tsc, mark->value);
	for (; scan->timed < scan->visits->list.count; scan->timed++)
		scan->visits->list.items[scan->timed].latest_tsc = scan->next.earliest_tsc;
}

struct td_error *td_visits_scan(const struct td_replay_thread *thread, struct td_visits *visits,
				struct td_goroutines *goroutines)
{
	TD_CLEANUP(scan_deinit)
	struct scan scan = {
		.thread = thread,
		.visits = visits,
		.goroutines = goroutines,
		.stack = { &thread->trace->source.blocks, thread->id, .report_length = UINT64_MAX },
		.timed = visits->list.count,
	};
	TD_AUTO_CURSOR struct td_cursor cursor = { thread };
	TD_TRY(td_cursor_seek(&cursor, 0));
	while (!goroutines->is_cut) {
		struct td_cursor_item item;
		TD_TRY(td_cursor_next(&cursor, &item));
		if (td_cursor_item_is_end(&item))
			break;
		if (item.mark)
			take_mark(&scan, item.mark);
		else
			TD_TRY(take_block(&scan, &item));
	}
	return scan.is_open ? leave(&scan, thread->instructions, TD_GOROUTINE_RUNNING) : NULL;
}
