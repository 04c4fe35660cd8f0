#include "trace/questions/arguments.h"

#include <string.h>

#include "base/number.h"

struct td_error *td_read_thread(struct td_trace *trace, const char *tid,
				struct td_replay_thread *ret)
{
	if (!tid || strcmp(tid, "main") == 0)
		return td_trace_main_thread(trace, ret);
	uint64_t number = 0;
	if (!td_parse_u64(tid, 10, &number))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"a thread is named by its decimal tid or \"main\", not \"%.80s\"", tid);
	return td_trace_thread(trace, number, ret);
}

struct td_error *td_read_profile_filter(const struct td_query *query, struct td_profile_filter *ret)
{
	struct td_replay_thread thread = { .id = TD_NONE };
	const char *tid = td_get_string(query->args, "tid");
	if (tid)
		TD_TRY(td_read_thread(query->trace, tid, &thread));
	*ret = (struct td_profile_filter){ query->trace, thread.id,
					   td_get_string(query->args, "module") };
	return td_profile_filter_check(ret);
}

void td_read_call_range(struct td_call_spans *spans, struct json_object *args)
{
	td_call_spans_choose(spans, td_thread_index(&spans->thread, td_get_i64(args, "start", 0)),
			     td_get_u64(args, "count", INT64_MAX),
			     td_get_u64(args, "minInstructions", 0));
}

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
