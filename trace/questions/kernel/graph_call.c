// /events/call
#include "trace/kernel/query/graph_call.h"

#include "base/json.h"
#include "trace/questions/query.h"

static struct td_error *answer_call(const struct td_query *query)
{
	const struct td_flight_instance *instance;
	TD_TRY(td_kernel_instance(query->kernel, td_get_string(query->args, "instance"),
				  &instance));
	struct td_graph_call call;
	TD_TRY(td_graph_call_find(query->kernel, instance, td_get_u64(query->args, "position", 0),
				  &call));
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_u64_if(&json, "entry", call.entry != TD_NO_EVENT, call.entry);
	td_json_u64_if(&json, "exit", call.exit != TD_NO_EVENT, call.exit);
	td_json_string(&json, "reason", call.lack);
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *check_position(struct json_object *args, const char *format)
{
	(void)format;
	if (!json_object_object_get_ex(args, "position", NULL))
		return td_error_new(TD_BAD_ARGUMENT,
				    "give the \"position\" of a call's entry or exit");
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "instance", TD_STRING },
	{ "position", TD_INTEGER, 0, INT64_MAX },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_graph_call_question = {
	.path = "/v1/traces/{id}/events/call",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_kernel = answer_call,
	.check = check_position,
};
