// How deep the stack goes in each slice of a range.
#include "trace/replay/stack/activity.h"
#include "base/json.h"
#include "trace/questions/arguments.h"

#define MAX_SLICES 1024

static struct td_error *answer_activity(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	TD_CLEANUP(td_activity_deinit)
	struct td_activity activity = {
		.start = td_thread_index(&thread, td_get_i64(query->args, "start", 0)),
		.limit = td_get_u64(query->args, "limit", MAX_SLICES),
	};
	activity.slice = td_get_u64(query->args, "slice",
				    (thread.instructions - activity.start) / activity.limit + 1);
	TD_TRY(td_activity_read(&thread, &activity));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64(&json, "start", activity.start);
	td_json_u64(&json, "slice", activity.slice);
	td_json_bool(&json, "sampled", activity.is_sampled);
	td_json_begin_array(&json, "depths");
	td_vec_each (depth, &activity.depths)
		td_json_u64(&json, NULL, *depth);
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "start", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "slice", TD_INTEGER, 1, INT64_MAX },
	{ "limit", TD_INTEGER, 1, MAX_SLICES },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_activity_question = {
	.path = "/v1/traces/{id}/threads/{tid}/activity",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_activity,
};
