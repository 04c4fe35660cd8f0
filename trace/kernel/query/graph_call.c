#include "trace/kernel/query/graph_call.h"

#include <inttypes.h>

#include "base/text.h"
#include "trace/kernel/index/schema.h"
#include "trace/kernel/query/selection.h"

#define LOST "was lost or overwritten"

// An entry or an exit.
struct end {
	uint64_t position, time, function;
	uint64_t call_time; // of an exit, if it tells
	int64_t depth;
	bool is_exit;
};

struct search {
	struct td_selection task; // the entries and exits of the task
	struct end from, found;
	TD_VEC(struct end) window;
	// An interrupt that comes as a call ends is recorded at the same depth, and inside it.
	uint64_t nested;
	bool is_over;
};

static void search_deinit(struct search *search)
{
	td_selection_deinit(&search->task);
	td_vec_free(&search->window);
}

// Of the event that `selection` gave last. Sets `position` to TD_NO_EVENT for any other kind.
static struct td_error *read_end(const struct td_selection *selection, const struct td_event *event,
				 struct end *ret)
{
	struct td_printable entry;
	TD_TRY(td_printer_entry(selection->kernel->printer, event, &entry));
	*ret = (struct end){ .position = TD_NO_EVENT,
			     .time = event->time,
			     .is_exit = entry.recipe->style == TD_STYLE_GRAPH_EXIT };
	uint64_t depth, call_time;
	if ((!ret->is_exit && entry.recipe->style != TD_STYLE_GRAPH_ENTRY) ||
	    !td_printable_number(&entry, "func", &ret->function) ||
	    !td_printable_number(&entry, "depth", &depth))
		return NULL;
	ret->position = selection->position - 1;
	ret->depth = (int64_t)depth;
	if (ret->is_exit && td_printable_number(&entry, "calltime", &call_time))
		ret->call_time = td_time_correct(&selection->merge.correction, call_time);
	return NULL;
}

// Reads the event at `position`, and selects those of its task.
static struct td_error *begin(struct search *search, uint64_t position)
{
	struct td_selection *task = &search->task;
	TD_CLEANUP(td_selection_deinit) struct td_selection all = { task->kernel, task->instance };
	const struct td_event *event;
	TD_TRY(td_selection_begin(&all));
	TD_TRY(td_selection_seek_position(&all, position));
	TD_TRY(td_selection_next(&all, &event));
	if (event)
		TD_TRY(read_end(&all, event, &search->from));
	if (!event || search->from.position == TD_NO_EVENT)
		return td_error_new(
			TD_NOT_FOUND,
			"there is no entry or exit of function_graph at position %" PRIu64,
			position);
	uint32_t pid = (uint32_t)event->pid;
	TD_TRY(td_vec_push(&task->filter.pids.ranges, (struct td_number_range){ pid, pid }));
	if (!pid) // each CPU has an idle task of its own
		TD_TRY(td_vec_push(&task->filter.cpus.ranges,
				   (struct td_number_range){ event->cpu, event->cpu }));
	TD_TRY(td_selection_begin(task));
	return td_selection_seek_position(task, position);
}

static void meet(struct search *search, const struct end *end)
{
	if (end->position == TD_NO_EVENT || end->depth > search->from.depth)
		return;
	if (end->depth == search->from.depth && end->is_exit == search->from.is_exit) {
		search->nested++;
	} else if (end->depth == search->from.depth && search->nested) {
		search->nested--;
	} else {
		search->found = *end;
		search->is_over = true;
	}
}

// Meets `count` of the task's events from the index `first`, in the direction of the search.
static struct td_error *search_window(struct search *search, uint64_t first, uint64_t count)
{
	TD_TRY(td_vec_resize(&search->window, count));
	TD_TRY(td_selection_seek(&search->task, (int64_t)first));
	td_vec_each (end, &search->window) {
		const struct td_event *event;
		TD_TRY(td_selection_next(&search->task, &event));
		TD_TRY(read_end(&search->task, event, end));
	}
	for (size_t i = 0; i < count && !search->is_over; i++)
		meet(search, &search->window.items[search->from.is_exit ? count - 1 - i : i]);
	return NULL;
}

static bool has_losses(const struct td_selection *selection)
{
	struct td_buffer_totals totals;
	td_vec_each (cpu, &selection->instance->cpus)
		if (td_kernel_buffer_totals(selection->kernel, selection->instance, cpu, &totals) &&
		    totals.overruns)
			return true;
	return false;
}

static bool are_one_call(const struct td_selection *task, const struct end *entry,
			 const struct end *exit)
{
	// A call's time is taken by the local clock, before its entry is recorded. If it is later,
	// one call's exit and another's entry were lost, or the option `nosleep-time` has moved it.
	bool began_later =
		td_text_equal(task->instance->clock, "local") && exit->call_time > entry->time;
	return entry->depth == exit->depth && entry->function == exit->function &&
	       !(began_later && has_losses(task));
}

struct td_error *td_graph_call_find(struct td_kernel *kernel,
				    const struct td_flight_instance *instance, uint64_t position,
				    struct td_graph_call *ret)
{
	TD_CLEANUP(search_deinit) struct search search = { .task = { kernel, instance } };
	TD_TRY(begin(&search, position));
	bool is_exit = search.from.is_exit;
	uint64_t index = search.task.index;
	uint64_t left = is_exit ? index : search.task.total - index - 1;
	for (uint64_t count; left && !search.is_over; left -= count) {
		count = TD_MIN(left, (uint64_t)TD_CHUNK_EVENTS);
		TD_TRY(search_window(&search, is_exit ? left - count : search.task.total - left,
				     count));
	}
	const struct end *entry = is_exit ? &search.found : &search.from;
	const struct end *exit = is_exit ? &search.from : &search.found;
	if (search.is_over && are_one_call(&search.task, entry, exit))
		*ret = (struct td_graph_call){ entry->position, exit->position };
	else if (is_exit)
		*ret = (struct td_graph_call){
			TD_NO_EVENT, position,
			search.is_over ? "the call's entry " LOST :
					 "the call began before the task's first event"
		};
	else
		*ret = (struct td_graph_call){
			position, TD_NO_EVENT,
			search.is_over ? "the call's exit " LOST :
					 "the call had not returned by the task's last event"
		};
	return NULL;
}
