#include "trace/kernel/query/filter.h"

#include <string.h>

#include "base/number.h"
#include "base/text.h"

#define MAX_LIST_ITEMS 256

static bool parse_range(char *text, struct td_number_range *ret)
{
	const char *first = strsep(&text, "-");
	return td_parse_u64(first, 10, &ret->first) &&
	       td_parse_u64(text ?: first, 10, &ret->last) && ret->first <= ret->last;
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

// As in set_event: NAME or SYSTEM:NAME, where "*" stands for any.
static void allow_name(struct td_event_filter *filter, const struct td_flight *flight, char *name)
{
	const char *system = strchr(name, ':') ? strsep(&name, ":") : "*";
	td_vec_each (format, &flight->formats)
		if ((!strcmp(system, "*") || td_text_equal(system, format->system)) &&
		    (!strcmp(name, "*") || td_text_equal(name, format->name)))
			filter->types[td_flight_format_type(format)] = true;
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
	for (char *rest = copy; rest;)
		allow_name(filter, flight, strsep(&rest, ","));
	return NULL;
}

void td_event_filter_deinit(struct td_event_filter *filter)
{
	td_vec_free(&filter->cpus.ranges);
	td_vec_free(&filter->pids.ranges);
	free(filter->types);
}
