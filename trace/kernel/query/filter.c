#include "trace/kernel/query/filter.h"

#include <fnmatch.h>
#include <string.h>

struct td_error *td_event_filter_choose_types(struct td_event_filter *filter)
{
	TD_TRY_ALLOC(filter->types, calloc(TD_EVENT_TYPES, sizeof(bool)));
	return NULL;
}

struct td_error *td_event_filter_allow(struct td_event_filter *filter,
				       const struct td_flight *flight, const char *pattern,
				       bool *ret_known)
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
	*ret_known = is_known;
	return NULL;
}

void td_event_filter_deinit(struct td_event_filter *filter)
{
	td_vec_free(&filter->cpus.ranges);
	td_vec_free(&filter->pids.ranges);
	free(filter->types);
}
