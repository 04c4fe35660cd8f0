#include "trace/questions/arguments.h"

#include <string.h>

#include "base/number.h"

struct td_error *td_check_range(struct json_object *args, const char *format)
{
	if (strcmp(format, "json") == 0 && td_get_u64(args, "count", 0) > TD_MAX_PAGE_ITEMS)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"count\" must be %d at most: follow \"next\", or stream with format=ndjson",
			TD_MAX_PAGE_ITEMS);
	const char *time = td_get_string(args, "time");
	if (time && !td_parse_u64(time, 10, &(uint64_t){ 0 }))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"time\" must be nanoseconds, as in \"timeNs\", not \"%.80s\"",
			time);
	if (time && json_object_object_get_ex(args, "start", NULL))
		return td_error_new(TD_BAD_ARGUMENT, "give \"start\" or \"time\", not both");
	return NULL;
}
