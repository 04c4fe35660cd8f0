// Goes through the visits of all threads by time, and keeps each goroutine's stack while it is
// parked. A visit without a note takes a parked goroutine whose stack fits where it returned to.
#include "base/heap.h"
#include "trace/replay/cursor.h"
#include "trace/replay/goroutine_visits.h"
#include "trace/replay/places.h"

// Of another thread's visits that may have come earlier. Past this, one of them is taken to fit.
#define MAX_RIVALS 64
#define MAX_DELAYS 64
// Different stacks that are tried for one visit.
#define MAX_CANDIDATES 1024

// What waits for a visit, oldest first: goroutines with one stack, or `go` statements for one
// function.
struct queue {
	uint64_t pid;
	uint32_t stack;
	uint32_t first, last; // tickets; `first` is TD_NONE in an empty one
	// Until it is empty again, it is not known which goroutine a ticket stands for; nor which
	// stack, or which statement.
	bool doubts_goroutine, doubts_place;
	bool was_drawn_from;
};

struct ticket {
	uint32_t goroutine, site, next;
};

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
	TD_VEC(struct queue) queues;
	TD_VEC(struct ticket) tickets;
	TD_VEC(uint32_t) occupied; // the queues that have goroutines
	// Keys of the last three begin with the pid.
	struct td_map stacks, by_note, queue_by_stack, queue_by_function;
};

static void linker_deinit(struct linker *linker)
{
	td_vec_free(&linker->events);
	td_vec_free(&linker->parked);
	td_vec_free(&linker->queues);
	td_vec_free(&linker->tickets);
	td_vec_free(&linker->occupied);
	td_map_free(&linker->stacks);
	td_map_free(&linker->by_note);
	td_map_free(&linker->queue_by_stack);
	td_map_free(&linker->queue_by_function);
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

static struct td_error *find_queue(struct linker *linker, struct td_map *map, uint64_t pid,
				   uint32_t key, struct queue **ret)
{
	uint32_t number = td_map_get(map, pid << 32 | key);
	if (number == TD_NONE) {
		number = (uint32_t)linker->queues.count;
		TD_TRY(td_vec_push(&linker->queues, (struct queue){ pid, key, TD_NONE }));
		TD_TRY(td_map_put(map, pid << 32 | key, number));
	}
	*ret = &linker->queues.items[number];
	return NULL;
}

static struct td_error *enqueue(struct linker *linker, struct queue *queue, uint32_t goroutine,
				uint32_t site)
{
	uint32_t number = (uint32_t)linker->tickets.count;
	TD_TRY(td_vec_push(&linker->tickets, (struct ticket){ goroutine, site, TD_NONE }));
	if (queue->first == TD_NONE) {
		*queue = (struct queue){ queue->pid, queue->stack, number, number };
		return NULL;
	}
	struct ticket *last = &linker->tickets.items[queue->last];
	queue->doubts_goroutine |= last->goroutine != goroutine;
	queue->doubts_place |= last->site != site;
	last->next = queue->last = number;
	return NULL;
}

static struct ticket dequeue(const struct linker *linker, struct queue *queue)
{
	struct ticket ticket = linker->tickets.items[queue->first];
	queue->first = ticket.next;
	queue->was_drawn_from = true;
	return ticket;
}

// The emulator cannot always tell to the instruction where a signal came.
static bool returns_to(const struct td_caller *caller, uint64_t address)
{
	return caller->is_interrupted || caller->resume == address;
}

// Takes from `*stack` the frames that the visit arrived in, and tells whether they were there.
static bool unwind(const struct linker *linker, const struct td_visit *visit, uint32_t *stack)
{
	const struct td_caller *callers = linker->goroutines->callers.items;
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
static bool may_resume(const struct linker *linker, const struct td_visit *visit, uint32_t rival)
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
	const struct td_visit *visits = linker->visits->list.items, *visit = &visits[own->visit];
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

static bool fits(const struct linker *linker, uint32_t visit, const struct queue *queue)
{
	uint32_t stack = queue->stack;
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
		struct queue *queue = &linker->queues.items[linker->occupied.items[i]];
		if (!fits(linker, visit, queue))
			continue;
		is_doubtful |= chosen != NULL;
		queue->doubts_place |= is_doubtful;
		if (chosen)
			linker->queues.items[*chosen].doubts_place = true;
		chosen = &linker->occupied.items[i];
	}
	// It is one of them all the same, or one whose stack is not what it was taken to be.
	for (size_t i = count - tried; i < count && !chosen; i++)
		linker->queues.items[linker->occupied.items[i]].doubts_place = true;
	if (!chosen)
		return TD_NONE;
	struct queue *queue = &linker->queues.items[*chosen];
	uint32_t goroutine = dequeue(linker, queue).goroutine;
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
	struct queue *queue = NULL;
	TD_TRY(find_queue(linker, &linker->queue_by_function, goroutine->pid, function, &queue));
	if (queue->first == TD_NONE)
		return NULL;
	struct ticket ticket = dequeue(linker, queue);
	if (!queue->doubts_goroutine)
		goroutine->creator = ticket.goroutine;
	if (!queue->doubts_place)
		goroutine->creation_site = ticket.site;
	return NULL;
}

static struct td_error *add_goroutine(struct linker *linker, uint32_t number, uint32_t *ret)
{
	const struct td_visit *visit = &linker->visits->list.items[number];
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
	const struct td_visit *visit = &linker->visits->list.items[number];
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
		struct queue *queue = NULL;
		TD_TRY(find_queue(linker, &linker->queue_by_function, pid_of(linker, number),
				  statement->function, &queue));
		TD_TRY(enqueue(linker, queue, stretch->is_certain ? stretch->goroutine : TD_NONE,
			       statement->site));
	}
	return NULL;
}

static struct td_error *start_visit(struct linker *linker, uint32_t number, bool has_rival)
{
	const struct td_visit *visit = &linker->visits->list.items[number];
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
	if (!unwind(linker, visit, &parked->stack))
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

static struct td_error *push_caller(struct linker *linker, struct td_caller caller, uint32_t *stack)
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
	const struct td_visit *visit = &linker->visits->list.items[number];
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
	struct queue *queue = NULL;
	TD_TRY(find_queue(linker, &linker->queue_by_stack, pid_of(linker, number), parked->stack,
			  &queue));
	if (queue->first == TD_NONE)
		TD_TRY(td_vec_push(&linker->occupied, (uint32_t)(queue - linker->queues.items)));
	TD_TRY(enqueue(linker, queue, stretch->goroutine, TD_NO_BLOCK));
	queue->doubts_place |= parked->doubts_stack;
	return NULL;
}

static bool has_candidate(const struct linker *linker, uint32_t visit)
{
	size_t count = linker->occupied.count;
	for (size_t i = count - TD_MIN(count, (size_t)MAX_CANDIDATES); i < count; i++)
		if (fits(linker, visit, &linker->queues.items[linker->occupied.items[i]]))
			return true;
	return false;
}

// Takes or delays the first event. Its thread's next one takes its place.
static struct td_error *take_event(struct linker *linker)
{
	struct event *event = linker->events.items;
	const struct td_visit *visit = &linker->visits->list.items[event->visit];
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
	td_vec_each (number, &linker->occupied) {
		struct queue *queue = &linker->queues.items[*number];
		while (queue->first != TD_NONE && (queue->doubts_place || queue->was_drawn_from))
			linker->goroutines->all.items[dequeue(linker, queue).goroutine].is_certain =
				false;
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
