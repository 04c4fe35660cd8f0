// Goes through the visits of all threads by time, and keeps each goroutine's stack while it is
// parked. A visit without a note takes a parked goroutine whose stack fits where it returned to.
#include "base/heap.h"
#include "trace/replay/cursor.h"
#include "trace/replay/goroutine_queues.h"
#include "trace/replay/goroutine_visits.h"
#include "trace/replay/places.h"

// Of another thread's visits that may have come earlier. Past this, one of them is taken to fit.
#define MAX_RIVALS 64
#define MAX_DELAYS 64
// Different stacks that are tried for one visit.
#define MAX_CANDIDATES 1024

struct parked {
	uint32_t stack;
	bool doubts_goroutine, doubts_stack;
};

// A thread's next event: the start of a visit, or its end.
struct event {
	uint64_t tsc;
	uint32_t visit, delays;
	bool is_end;
};

struct linker {
	struct td_trace *trace;
	const struct td_visits *visits;
	struct td_goroutines *goroutines;
	TD_VEC(struct event) events;  // a heap
	TD_VEC(struct parked) parked; // by goroutine
	struct td_queues by_stack, by_function;
	TD_VEC(uint32_t) occupied; // the queues that have goroutines
	struct td_map stacks, by_note;
};

static void linker_deinit(struct linker *linker)
{
	td_vec_free(&linker->events);
	td_vec_free(&linker->parked);
	td_vec_free(&linker->occupied);
	td_map_free(&linker->stacks);
	td_map_free(&linker->by_note);
	td_queues_deinit(&linker->by_stack);
	td_queues_deinit(&linker->by_function);
}

static bool precedes(struct event a, struct event b)
{
	return (TD_COMPARE(a.tsc, b.tsc)	       ?:
			TD_COMPARE(b.is_end, a.is_end) ?:
							 TD_COMPARE(a.visit, b.visit)) < 0;
}

static uint64_t pid_of(const struct linker *linker, uint32_t visit)
{
	const struct td_goroutines *goroutines = linker->goroutines;
	return goroutines->threads.items[goroutines->stretches.items[visit].thread].pid;
}

static bool is_followed(const struct linker *linker, uint32_t visit)
{
	const struct td_stretch *stretch = &linker->goroutines->stretches.items[visit];
	return visit + 1 < linker->visits->list.count && stretch[1].thread == stretch->thread;
}

// The emulator cannot always tell to the instruction where a signal came.
static bool returns_to(const struct td_parked_caller *caller, uint64_t address)
{
	return caller->is_interrupted || caller->resume == address;
}

// Takes from `*stack` the frames that the visit arrived in, and tells whether they were there.
static bool unwind(const struct linker *linker, const struct td_go_visit *visit, uint32_t *stack)
{
	const struct td_parked_caller *callers = linker->goroutines->callers.items;
	uint32_t arrival = visit->arrivals.from + (visit->kind == TD_VISIT_BEGINS);
	// A recovered panic goes on in an outer frame, and not after its call.
	if (visit->kind == TD_VISIT_GOES_ON) {
		while (*stack < TD_NO_CALLERS &&
		       td_trace_block(linker->trace, callers[*stack].site)->function !=
			       visit->function)
			*stack = callers[*stack].outer;
		if (*stack < TD_NO_CALLERS)
			*stack = callers[*stack].outer;
		arrival++;
	}
	// A goroutine's first function returns to runtime.goexit, which never called it.
	for (; arrival < visit->arrivals.to && *stack < TD_NO_CALLERS; arrival++) {
		if (!returns_to(&callers[*stack], linker->visits->arrivals.items[arrival]))
			return false;
		*stack = callers[*stack].outer;
	}
	return true;
}

// Whether `visit` may resume what `rival` parked, by the calls that the rival shows.
static bool may_resume(const struct linker *linker, const struct td_go_visit *visit, uint32_t rival)
{
	const struct td_visits *visits = linker->visits;
	uint8_t state = linker->goroutines->stretches.items[rival].state;
	struct td_visit_items calls = visits->list.items[rival].calls, arrivals = visit->arrivals;
	if (state != TD_GOROUTINE_WAITING && state != TD_GOROUTINE_RUNNABLE)
		return false;
	while (calls.from < calls.to && arrivals.from < arrivals.to)
		if (!returns_to(&visits->calls.items[--calls.to],
				visits->arrivals.items[arrivals.from++]))
			return false;
	return true;
}

// If another thread may yet turn out to have parked the first event's goroutine, a time after that
// is due. Otherwise 0.
static uint64_t find_rival(const struct linker *linker)
{
	const struct event *own = linker->events.items;
	const struct td_go_visit *visits = linker->visits->list.items, *visit = &visits[own->visit];
	td_vec_each (other, &linker->events) {
		if (other == own || pid_of(linker, other->visit) != pid_of(linker, own->visit))
			continue;
		for (uint32_t rival = other->visit; visits[rival].left_tsc <= visit->latest_tsc;
		     rival++) {
			if (rival - other->visit == MAX_RIVALS || may_resume(linker, visit, rival))
				return TD_MAX(other->tsc, visits[rival].left_tsc) + 1;
			if (!is_followed(linker, rival))
				break;
		}
	}
	return 0;
}

static bool fits(const struct linker *linker, uint32_t visit, const struct td_queue *queue)
{
	uint32_t stack = queue->key;
	return queue->pid == pid_of(linker, visit) &&
	       unwind(linker, &linker->visits->list.items[visit], &stack);
}

// Takes a parked goroutine that fits the visit, or gives TD_NONE.
static uint32_t take_parked(struct linker *linker, uint32_t visit, bool is_doubtful)
{
	size_t count = linker->occupied.count, tried = TD_MIN(count, (size_t)MAX_CANDIDATES);
	uint32_t *chosen = NULL;
	is_doubtful |= tried < count;
	for (size_t i = count - tried; i < count; i++) {
		struct td_queue *queue = &linker->by_stack.list.items[linker->occupied.items[i]];
		if (!fits(linker, visit, queue))
			continue;
		is_doubtful |= chosen != NULL;
		queue->doubts_place |= is_doubtful;
		if (chosen)
			linker->by_stack.list.items[*chosen].doubts_place = true;
		chosen = &linker->occupied.items[i];
	}
	// It is one of them all the same, or one whose stack is not what it was taken to be.
	for (size_t i = count - tried; i < count && !chosen; i++)
		linker->by_stack.list.items[linker->occupied.items[i]].doubts_place = true;
	if (!chosen)
		return TD_NONE;
	struct td_queue *queue = &linker->by_stack.list.items[*chosen];
	uint32_t goroutine = td_queue_take(&linker->by_stack, queue).goroutine;
	struct parked *parked = &linker->parked.items[goroutine];
	parked->doubts_stack |= queue->doubts_place;
	parked->doubts_goroutine |= queue->doubts_goroutine || queue->doubts_place;
	if (queue->first == TD_NONE)
		*chosen = linker->occupied.items[--linker->occupied.count];
	return goroutine;
}

static struct td_error *find_origin(struct linker *linker, uint32_t function,
				    struct td_goroutine *goroutine)
{
	const struct td_function *entered = &linker->trace->source.blocks.functions[function];
	struct td_place place;
	TD_TRY(td_place_find(linker->trace, entered->module, entered->entry, &place));
	goroutine->function = place.function;
	struct td_queue *queue = NULL;
	TD_TRY(td_queue_find(&linker->by_function, goroutine->pid, function, &queue));
	if (queue->first == TD_NONE)
		return NULL;
	struct td_ticket ticket = td_queue_take(&linker->by_function, queue);
	if (!queue->doubts_goroutine)
		goroutine->creator = ticket.goroutine;
	if (!queue->doubts_place)
		goroutine->creation_site = ticket.site;
	return NULL;
}

static struct td_error *add_goroutine(struct linker *linker, uint32_t number, uint32_t *ret)
{
	const struct td_go_visit *visit = &linker->visits->list.items[number];
	bool begins = visit->kind == TD_VISIT_BEGINS;
	struct td_goroutine goroutine = { pid_of(linker, number), .creator = TD_NONE,
					  .first = number, .last = number, .is_certain = true };
	if (begins)
		TD_TRY(find_origin(linker, visit->function, &goroutine));
	*ret = (uint32_t)linker->goroutines->all.count;
	TD_TRY(td_vec_push(&linker->goroutines->all, goroutine));
	return td_vec_push(&linker->parked,
			   (struct parked){ begins ? TD_NO_CALLERS : TD_UNKNOWN_CALLERS,
					    .doubts_goroutine = !begins && !visit->has_note });
}

// TD_NONE for one that has not been met.
static uint32_t find_goroutine(struct linker *linker, uint32_t number, bool has_rival)
{
	const struct td_go_visit *visit = &linker->visits->list.items[number];
	if (visit->kind == TD_VISIT_BEGINS)
		return TD_NONE;
	if (visit->kind == TD_VISIT_GOES_ON)
		return linker->goroutines->stretches.items[number - 1].goroutine;
	if (!visit->has_note)
		return take_parked(linker, number, has_rival || linker->visits->has_gaps);
	uint32_t known = td_map_get(&linker->by_note, pid_of(linker, number) << 32 | visit->note);
	// Its record may have been reused in a part that the trace lacks.
	return known != TD_NONE && linker->goroutines->all.items[known].state == TD_GOROUTINE_DEAD ?
		       TD_NONE :
		       known;
}

static struct td_error *add_statements(struct linker *linker, uint32_t number)
{
	const struct td_stretch *stretch = &linker->goroutines->stretches.items[number];
	struct td_visit_items items = linker->visits->list.items[number].statements;
	for (; items.from < items.to; items.from++) {
		const struct td_go_statement *statement =
			&linker->visits->statements.items[items.from];
		struct td_queue *queue = NULL;
		TD_TRY(td_queue_find(&linker->by_function, pid_of(linker, number),
				     statement->function, &queue));
		TD_TRY(td_queue_add(&linker->by_function, queue,
				    stretch->is_certain ? stretch->goroutine : TD_NONE,
				    statement->site));
	}
	return NULL;
}

static bool may_have_run_unseen(const struct linker *linker, const struct td_goroutine *goroutine)
{
	return linker->visits->list.items[goroutine->last].left_tsc <
	       linker->visits->whole_from_tsc;
}

static struct td_error *start_visit(struct linker *linker, uint32_t number, bool has_rival)
{
	const struct td_go_visit *visit = &linker->visits->list.items[number];
	struct td_stretch *stretches = linker->goroutines->stretches.items;
	struct td_stretch *stretch = &stretches[number];
	stretch->goroutine = find_goroutine(linker, number, has_rival);
	if (stretch->goroutine == TD_NONE)
		TD_TRY(add_goroutine(linker, number, &stretch->goroutine));
	if (visit->has_note)
		TD_TRY(td_map_put(&linker->by_note, pid_of(linker, number) << 32 | visit->note,
				  stretch->goroutine));
	struct td_goroutine *goroutine = &linker->goroutines->all.items[stretch->goroutine];
	struct parked *parked = &linker->parked.items[stretch->goroutine];
	if ((visit->kind == TD_VISIT_RESUMES && may_have_run_unseen(linker, goroutine)) ||
	    !unwind(linker, visit, &parked->stack))
		parked->stack = TD_UNKNOWN_CALLERS;
	stretch->callers = parked->doubts_stack ? TD_UNKNOWN_CALLERS : parked->stack;
	stretch->is_certain = !parked->doubts_goroutine;
	if (goroutine->stretch_count++)
		stretches[goroutine->last].next = number;
	goroutine->last = number;
	goroutine->instructions += stretch->count;
	goroutine->state = stretch->state;
	goroutine->is_certain &= stretch->is_certain;
	return add_statements(linker, number);
}

static struct td_error *push_caller(struct linker *linker, struct td_parked_caller caller,
				    uint32_t *stack)
{
	uint64_t key = (uint64_t)*stack << 32 | caller.site << 1 | caller.is_interrupted;
	caller.outer = *stack;
	*stack = td_map_get(&linker->stacks, key);
	if (*stack != TD_NONE)
		return NULL;
	*stack = (uint32_t)linker->goroutines->callers.count;
	TD_TRY(td_vec_push(&linker->goroutines->callers, caller));
	return td_map_put(&linker->stacks, key, *stack);
}

static struct td_error *end_visit(struct linker *linker, uint32_t number)
{
	const struct td_go_visit *visit = &linker->visits->list.items[number];
	const struct td_stretch *stretch = &linker->goroutines->stretches.items[number];
	struct parked *parked = &linker->parked.items[stretch->goroutine];
	if (stretch->state == TD_GOROUTINE_LOST)
		parked->stack = TD_UNKNOWN_CALLERS;
	for (uint32_t i = visit->calls.from; i < visit->calls.to; i++)
		TD_TRY(push_caller(linker, linker->visits->calls.items[i], &parked->stack));
	linker->goroutines->all.items[stretch->goroutine].stack = parked->stack;
	if (visit->has_note ||
	    (stretch->state != TD_GOROUTINE_WAITING && stretch->state != TD_GOROUTINE_RUNNABLE))
		return NULL;
	struct td_queue *queue = NULL;
	TD_TRY(td_queue_find(&linker->by_stack, pid_of(linker, number), parked->stack, &queue));
	if (queue->first == TD_NONE)
		TD_TRY(td_vec_push(&linker->occupied,
				   (uint32_t)(queue - linker->by_stack.list.items)));
	TD_TRY(td_queue_add(&linker->by_stack, queue, stretch->goroutine, TD_NO_BLOCK));
	queue->doubts_place |= parked->doubts_stack;
	return NULL;
}

static bool has_candidate(const struct linker *linker, uint32_t visit)
{
	size_t count = linker->occupied.count;
	for (size_t i = count - TD_MIN(count, (size_t)MAX_CANDIDATES); i < count; i++)
		if (fits(linker, visit, &linker->by_stack.list.items[linker->occupied.items[i]]))
			return true;
	return false;
}

// Takes or delays the first event. Its thread's next one takes its place.
static struct td_error *take_event(struct linker *linker)
{
	struct event *event = linker->events.items;
	const struct td_go_visit *visit = &linker->visits->list.items[event->visit];
	if (event->is_end) {
		TD_TRY(end_visit(linker, event->visit));
		if (is_followed(linker, event->visit))
			*event = (struct event){ visit[1].earliest_tsc, event->visit + 1 };
		else
			*event = linker->events.items[--linker->events.count];
		return NULL;
	}
	uint64_t rival_tsc =
		visit->kind == TD_VISIT_RESUMES && !visit->has_note ? find_rival(linker) : 0;
	if (rival_tsc && event->delays < MAX_DELAYS && !has_candidate(linker, event->visit)) {
		*event = (struct event){ rival_tsc, event->visit, event->delays + 1 };
		return NULL;
	}
	TD_TRY(start_visit(linker, event->visit, rival_tsc));
	*event = (struct event){ visit->left_tsc, event->visit, .is_end = true };
	return NULL;
}

// Those that are left in a queue may as well be those that were taken from it.
static void doubt_the_rest(struct linker *linker)
{
	td_vec_each (goroutine, &linker->goroutines->all)
		if (goroutine->state != TD_GOROUTINE_DEAD &&
		    goroutine->state != TD_GOROUTINE_RUNNING &&
		    may_have_run_unseen(linker, goroutine))
			goroutine->is_certain = false;
	td_vec_each (number, &linker->occupied) {
		struct td_queue *queue = &linker->by_stack.list.items[*number];
		while (queue->first != TD_NONE && (queue->doubts_place || queue->was_drawn_from))
			linker->goroutines->all
				.items[td_queue_take(&linker->by_stack, queue).goroutine]
				.is_certain = false;
	}
}

struct td_error *td_visits_link(struct td_trace *trace, const struct td_visits *visits,
				struct td_goroutines *goroutines)
{
	TD_CLEANUP(linker_deinit) struct linker linker = { trace, visits, goroutines };
	TD_TRY(td_vec_reserve(&linker.events, goroutines->threads.count));
	for (uint32_t i = 0; i < visits->list.count; i++)
		if (!i || !is_followed(&linker, i - 1))
			td_heap_push(&linker.events,
				     ((struct event){ visits->list.items[i].earliest_tsc, i }),
				     precedes);
	while (linker.events.count) {
		TD_TRY(take_event(&linker));
		td_heap_sink(&linker.events, precedes);
	}
	doubt_the_rest(&linker);
	return NULL;
}
