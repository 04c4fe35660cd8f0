#include "trace/questions/kernel/event_arguments.h"

#include "base/number.h"

#define MAX_LIST_ITEMS 256

// The text up to the next `separator`, without the spaces around it.
static char *next_item(char **rest, const char *separator)
{
	char *item = strsep(rest, separator);
	item += strspn(item, " ");
	for (size_t length = strlen(item); length && item[length - 1] == ' ';)
		item[--length] = 0;
	return item;
}

static bool parse_range(char *text, struct td_number_range *ret)
{
	const char *first = next_item(&text, "-");
	return td_parse_u64(first, 10, &ret->first) &&
	       td_parse_u64(text ? next_item(&text, "") : first, 10, &ret->last) &&
	       ret->first <= ret->last;
}

static struct td_error *read_numbers(struct json_object *args, const char *name,
				     struct td_number_list *list)
{
	const char *text = td_get_string(args, name);
	if (!text)
		return NULL;
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(text));
	for (char *rest = copy; rest;) {
		struct td_number_range range;
		if (!parse_range(strsep(&rest, ","), &range) ||
		    list->ranges.count == MAX_LIST_ITEMS)
			return td_error_new(
				TD_BAD_ARGUMENT,
				"parameter \"%s\" must be up to %d numbers and ranges, such as 0,2-7, not \"%.80s\"",
				name, MAX_LIST_ITEMS, text);
		TD_TRY(td_vec_push(&list->ranges, range));
	}
	return NULL;
}

static struct td_error *allow_name(struct td_event_filter *filter, const struct td_flight *flight,
				   const char *pattern)
{
	bool is_known = false;
	TD_TRY(td_event_filter_allow(filter, flight, pattern, &is_known));
	if (!is_known)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"name\" has \"%.80s\", but the trace has no format for such an event; give NAME or SYSTEM:NAME, as in sched_switch,irq:*",
			pattern);
	return NULL;
}

static struct td_error *read_filter(struct td_event_filter *filter, const struct td_flight *flight,
				    struct json_object *args)
{
	TD_TRY(read_numbers(args, "cpu", &filter->cpus));
	TD_TRY(read_numbers(args, "pid", &filter->pids));
	const char *names = td_get_string(args, "name");
	if (!names)
		return NULL;
	TD_TRY(td_event_filter_choose_types(filter));
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(names));
	for (char *rest = copy; rest;) {
		const char *pattern = next_item(&rest, ",");
		if (*pattern)
			TD_TRY(allow_name(filter, flight, pattern));
	}
	return NULL;
}

static struct td_error *cut_end(struct td_selection *selection, const char *until)
{
	if (!until)
		return NULL;
	uint64_t time;
	if (!td_parse_u64(until, 10, &time))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"until\" must be nanoseconds, as in \"timeNs\", not \"%.80s\"",
			until);
	return td_selection_end_at(selection, time);
}

struct td_error *td_selection_read(const struct td_query *query, struct td_selection *selection)
{
	struct json_object *args = query->args;
	*selection = (struct td_selection){ .kernel = query->kernel };
	TD_TRY(td_kernel_instance(query->kernel, td_get_string(args, "instance"),
				  &selection->instance));
	TD_TRY(read_filter(&selection->filter, &query->kernel->flight, args));
	TD_TRY(td_selection_begin(selection));
	TD_TRY(cut_end(selection, td_get_string(args, "until")));
	uint64_t time;
	if (td_parse_u64(td_get_string(args, "time") ?: "", 10, &time))
		return td_selection_seek_time(selection, time);
	return td_selection_seek(selection, td_get_i64(args, "start", 0));
}
