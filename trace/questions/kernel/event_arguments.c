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

static struct td_error *allow_type(struct td_event_filter *filter, struct td_printer *printer,
				   const char *pattern, bool *ret_known)
{
	if (!filter->types)
		TD_TRY(td_event_filter_choose_types(filter));
	return td_event_filter_allow(filter, printer->tables.flight, pattern, ret_known);
}

// The parameters that are lists of patterns.
static const struct pattern_list {
	const char *name;
	struct td_error *(*allow)(struct td_event_filter *filter, struct td_printer *printer,
				  const char *pattern, bool *ret_known);
	const char *refusal;
} pattern_lists[] = {
	{ "name", allow_type,
	  "the trace has no format for such an event; give NAME or SYSTEM:NAME, as in sched_switch,irq:*" },
	{ "task", td_event_filter_allow_task,
	  "the kernel saved no such name; give whole names, of 15 characters at most, or wildcards, as in init,kworker*" },
	{ "function", td_event_filter_allow_function,
	  "the trace has no such symbol; give whole names or wildcards, as in schedule,vfs_*" },
};

static struct td_error *read_patterns(const struct td_query *query, const struct pattern_list *list,
				      struct td_event_filter *filter)
{
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(td_get_string(query->args, list->name) ?: ""));
	size_t count = 0;
	for (char *rest = copy; rest;) {
		const char *pattern = next_item(&rest, ",");
		if (!*pattern)
			continue;
		if (count++ == MAX_LIST_ITEMS)
			return td_error_new(TD_BAD_ARGUMENT,
					    "parameter \"%s\" must be up to %d names", list->name,
					    MAX_LIST_ITEMS);
		bool is_known = false;
		TD_TRY(list->allow(filter, query->kernel->printer, pattern, &is_known));
		if (!is_known)
			return td_error_new(TD_BAD_ARGUMENT,
					    "parameter \"%s\" has \"%.80s\", but %s", list->name,
					    pattern, list->refusal);
	}
	return NULL;
}

static struct td_error *read_filter(const struct td_query *query, struct td_event_filter *filter)
{
	TD_TRY(read_numbers(query->args, "cpu", &filter->cpus));
	TD_TRY(read_numbers(query->args, "pid", &filter->pids));
	for (size_t i = 0; i < TD_COUNT(pattern_lists); i++)
		TD_TRY(read_patterns(query, &pattern_lists[i], filter));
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
	td_printer_set_instance(query->kernel->printer, selection->instance);
	TD_TRY(read_filter(query, &selection->filter));
	TD_TRY(td_selection_begin(selection));
	TD_TRY(cut_end(selection, td_get_string(args, "until")));
	uint64_t time;
	if (td_parse_u64(td_get_string(args, "time") ?: "", 10, &time))
		return td_selection_seek_time(selection, time);
	if (json_object_object_get_ex(args, "position", NULL))
		return td_selection_seek_position(selection, td_get_u64(args, "position", 0));
	return td_selection_seek(selection, td_get_i64(args, "start", 0));
}
