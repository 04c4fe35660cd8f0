// /layers and /layers/{layer}, and their answers for a PT trace.
#include "trace/questions/kernel/layers.h"
#include "base/json.h"
#include "base/paging.h"
#include "base/text.h"
#include "trace/questions/goroutines.h"
#include "trace/replay/goroutines.h"
#include "trace/replay/turns.h"

static const char *const names[TD_LEVEL_COUNT] = {
	[TD_LEVEL_CPUS] = "cpus",
	[TD_LEVEL_TASKS] = "tasks",
	[TD_LEVEL_PROCESSES] = "processes",
	[TD_LEVEL_GOROUTINES] = "goroutines",
};

static void write_id(struct td_json *json, const char *key, uint32_t id)
{
	td_json_u64_if(json, key, id != TD_NONE, id);
}

static void write_on(enum td_level level, const struct td_turn_group *group, struct td_json *json)
{
	uint32_t below = level == TD_LEVEL_TASKS ? group->cpu : group->tid;
	if (level == TD_LEVEL_CPUS || below == TD_NONE) {
		td_json_null(json, "on");
		return;
	}
	td_json_begin_object(json, "on");
	td_json_string(json, "layer", names[level - 1]);
	td_json_u64(json, "id", below);
	td_json_end_object(json);
}

static struct td_error *write_ranges(const struct td_query *query,
				     const struct td_turn_filter *filter,
				     const struct td_turn_group *group, struct td_json *json)
{
	uint64_t start = td_get_u64(query->args, "rangeStart", 0);
	TD_AUTO_VEC struct td_stored_turns turns = { 0 };
	TD_TRY(td_stored_turns_read(filter, group->id, start,
				    td_get_u64(query->args, "rangeLimit", TD_DEFAULT_LAYER_RANGES),
				    &turns));
	td_json_begin_array(json, "ranges");
	td_vec_each (turn, &turns) {
		td_json_begin_object(json, NULL);
		td_json_u64(json, "tid", turn->thread);
		td_json_u64(json, "start", turn->start);
		td_json_u64(json, "count", turn->count);
		write_id(json, "cpu", turn->cpu);
		write_id(json, "task", turn->task);
		td_json_end_object(json);
	}
	td_json_end_array(json);
	uint64_t next = start + turns.count;
	td_json_u64(json, "rangeCount", group->turns);
	td_json_u64_if(json, "nextRangeStart", next < group->turns, next);
	return NULL;
}

static struct td_error *write_group(const struct td_query *query,
				    const struct td_turn_filter *filter,
				    const struct td_turn_group *group, struct td_json *json)
{
	TD_AUTO_FREE char *name = NULL;
	TD_TRY(td_turn_group_name(filter, group->id, &name));
	td_json_begin_object(json, NULL);
	write_id(json, "id", group->id);
	td_json_string(json, "name", name);
	td_json_null(json, "state");
	write_id(json, "pid", filter->level == TD_LEVEL_CPUS ? TD_NONE : group->pid);
	write_on(filter->level, group, json);
	td_json_u64(json, "instructions", group->instructions);
	TD_TRY(write_ranges(query, filter, group, json));
	td_json_raw(json, "frames", "[]");
	td_json_raw(json, "missing", "{}");
	td_json_end_object(json);
	return NULL;
}

static struct td_error *write_page(const struct td_query *query, enum td_level level,
				   uint64_t first_id)
{
	const struct td_turn_filter filter = { query->trace, level,
					       td_get_u64(query->args, "pid", UINT64_MAX) };
	uint64_t limit = td_get_u64(query->args, "limit", TD_DEFAULT_LAYER_ROWS);
	TD_AUTO_VEC struct td_turn_groups groups = { 0 };
	TD_TRY(td_turn_groups_read(&filter, first_id, limit + 1, &groups));
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "threads");
	for (size_t i = 0; i < groups.count && i < limit; i++)
		TD_TRY(write_group(query, &filter, &groups.items[i], &json));
	td_json_end_array(&json);
	td_json_raw(&json, "missing", "[]");
	if (groups.count > limit)
		td_json_wide(&json, "nextCursor", groups.items[limit].id);
	else
		td_json_null(&json, "nextCursor");
	td_json_end_object(&json);
	return NULL;
}

static struct td_error *find_lack(struct td_trace *trace, enum td_level level, const char **ret)
{
	if (level != TD_LEVEL_GOROUTINES) {
		*ret = td_level_lack(trace, level);
		return NULL;
	}
	bool exist = false;
	TD_TRY(td_goroutines_exist(trace, &exist));
	*ret = exist ? NULL : "no Go program of own code ran, or its functions have no names";
	return NULL;
}

static struct td_error *write_layer(const struct td_query *query, enum td_level level)
{
	const char *reason = NULL;
	TD_TRY(find_lack(query->trace, level, &reason));
	if (reason)
		return td_error_new(TD_CONFLICT, "the layer \"%s\" is unavailable: %s",
				    names[level], reason);
	uint64_t first_id = 0;
	TD_TRY(td_read_page_cursor(query->args, TD_NONE, &first_id));
	return level == TD_LEVEL_GOROUTINES ? td_write_goroutines(query, first_id) :
					      write_page(query, level, first_id);
}

static struct td_error *answer_layer(const struct td_query *query)
{
	const char *name = td_get_string(query->args, "layer");
	for (enum td_level level = 0; level < TD_LEVEL_COUNT; level++)
		if (td_text_equal(name, names[level]))
			return write_layer(query, level);
	return td_error_new(TD_NOT_FOUND, "there is no layer \"%.80s\"; /layers lists them", name);
}

static struct td_error *answer_layers(const struct td_query *query)
{
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "layers");
	for (enum td_level level = 0; level < TD_LEVEL_COUNT; level++) {
		const char *reason = NULL;
		TD_TRY(find_lack(query->trace, level, &reason));
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "name", names[level]);
		td_json_bool(&json, "available", !reason);
		td_json_string(&json, "reason", reason);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter list_parameters[] = {
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_layers_question = {
	.path = "/v1/traces/{id}/layers",
	.parameters = list_parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_layers,
	.on_kernel = td_answer_kernel_layers,
};

static const struct td_parameter page_parameters[] = {
	{ "pid", TD_INTEGER, 0, INT32_MAX },
	{ "dead", TD_BOOLEAN },
	{ "rangeStart", TD_INTEGER, 0, INT64_MAX },
	{ "rangeLimit", TD_INTEGER, 0, TD_MAX_PAGE_ITEMS },
	TD_PAGE_PARAMETERS,
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_layer_question = {
	.path = "/v1/traces/{id}/layers/{layer}",
	.parameters = page_parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_layer,
	.on_kernel = td_answer_kernel_layer,
};
