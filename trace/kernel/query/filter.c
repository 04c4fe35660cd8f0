#include "trace/kernel/query/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "base/number.h"
#include "base/text.h"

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

// As for trace-cmd's -e: SYSTEM:NAME, or either alone, with the shell's wildcards. A slash, as in
// tracefs's folders, may stand for the colon.
static struct td_error *allow_name(struct td_event_filter *filter, const struct td_flight *flight,
				   const char *pattern)
{
	size_t length = strcspn(pattern, ":/");
	const char *name = pattern[length] ? pattern + length + 1 : pattern;
	TD_AUTO_FREE char *system = NULL;
	TD_TRY_ALLOC(system, strndup(pattern, length));
	bool is_known = false;
	td_vec_each (format, &flight->formats) {
		bool in_system = !fnmatch(system, format->system, 0);
		bool has_name = !*name || !fnmatch(name, format->name, 0);
		if (pattern[length] ? in_system && has_name : in_system || has_name)
			is_known = filter->types[td_flight_format_type(format)] = true;
	}
	if (!is_known)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"name\" has \"%.80s\", but the trace has no format for such an event; give NAME or SYSTEM:NAME, as in sched_switch,irq:*",
			pattern);
	return NULL;
}

struct td_error *td_event_filter_init(struct td_event_filter *filter,
				      const struct td_flight *flight, struct json_object *args)
{
	TD_TRY(read_numbers(args, "cpu", &filter->cpus));
	TD_TRY(read_numbers(args, "pid", &filter->pids));
	const char *names = td_get_string(args, "name");
	if (!names)
		return NULL;
	TD_TRY_ALLOC(filter->types, calloc(TD_EVENT_TYPES, sizeof(bool)));
	TD_AUTO_FREE char *copy = NULL;
	TD_TRY_ALLOC(copy, strdup(names));
	for (char *rest = copy; rest;) {
		const char *pattern = next_item(&rest, ",");
		if (*pattern)
			TD_TRY(allow_name(filter, flight, pattern));
	}
	return NULL;
}

void td_event_filter_deinit(struct td_event_filter *filter)
{
	td_vec_free(&filter->cpus.ranges);
	td_vec_free(&filter->pids.ranges);
	free(filter->types);
}
