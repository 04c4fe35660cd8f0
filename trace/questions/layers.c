// /layers and /layers/{layer}, and their answers for a PT trace.
#include <stdio.h>

#include "base/json.h"
#include "base/paging.h"
#include "base/text.h"
#include "trace/questions/goroutines.h"
#include "trace/questions/kernel/layers.h"
#include "trace/replay/goroutines.h"
#include "trace/replay/turns.h"

#define DEFAULT_ROWS 1000
#define REASON_SIZE 400
#define NO_GO "no Go program of own code ran, or its functions have no names"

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

static struct td_error *write_groups(const struct td_query *query, enum td_level level,
				     struct td_layer_page *page, struct td_json *json)
{
	const struct td_turn_filter filter = { query->trace, level, page->pid };
	TD_AUTO_VEC struct td_turn_groups groups = { 0 };
	TD_TRY(td_turn_groups_read(&filter, page->first_id, page->limit + 1, &groups));
	td_vec_each (group, &groups) {
		if (group->id > page->last_id)
			break;
		if (page->rows == page->limit) {
			page->next_id = group->id;
			break;
		}
		TD_TRY(write_group(query, &filter, group, json));
		page->rows++;
	}
	return NULL;
}

// Writes `cause`, and then which binaries the trace lacks, since their code is in no layer.
static const char *add_missing_binaries(const struct td_trace *trace, const char *cause,
					char reason[REASON_SIZE])
{
	const char *first = NULL;
	size_t count = 0;
	for (size_t i = 0; i < trace->source.code.modules.count; i++) {
		if (trace->source.code.modules.items[i].elf)
			continue;
		if (!count++)
			first = trace->bundle.modules.items[i].system_path;
	}
	if (count == 1)
		snprintf(reason, REASON_SIZE, "%s; the binary %.200s is missing", cause, first);
	else if (count)
		snprintf(reason, REASON_SIZE, "%s; %zu binaries are missing, such as %.200s", cause,
			 count, first);
	return count ? reason : cause;
}

static void write_note(struct td_json *json, uint64_t pid, const char *reason)
{
	td_json_begin_object(json, NULL);
	td_json_u64_if(json, "pid", pid != UINT64_MAX, pid);
	td_json_string(json, "reason", reason);
	td_json_end_object(json);
}

static void write_notes(const struct td_trace *trace, enum td_level level,
			const struct td_layer_page *page, struct td_json *json)
{
	bool is_empty = !page->rows && !page->first_id && page->last_id == UINT64_MAX;
	bool of_goroutines = level == TD_LEVEL_GOROUTINES;
	char reason[REASON_SIZE];
	td_json_begin_array(json, "missing");
	if (is_empty && page->ended)
		write_note(json, page->pid, "every goroutine has ended");
	else if (is_empty)
		write_note(json, page->pid,
			   add_missing_binaries(
				   trace, of_goroutines ? NO_GO : "no instruction was decoded",
				   reason));
	if (page->is_cut)
		write_note(json, UINT64_MAX, "there are too many switches to follow them all");
	if (of_goroutines && trace->omissions)
		write_note(json, UINT64_MAX, td_omissions_caveat(trace->omissions));
	td_json_end_array(json);
}

static struct td_error *write_page(const struct td_query *query, enum td_level level,
				   struct td_layer_page *page)
{
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "threads");
	TD_TRY(level == TD_LEVEL_GOROUTINES ? td_write_goroutines(query, page, &json) :
					      write_groups(query, level, page, &json));
	td_json_end_array(&json);
	write_notes(query->trace, level, page, &json);
	if (page->next_id)
		td_json_wide(&json, "nextCursor", page->next_id);
	else
		td_json_null(&json, "nextCursor");
	td_json_end_object(&json);
	return NULL;
}

// `*ret` may point into `buffer`.
static struct td_error *find_lack(struct td_trace *trace, enum td_level level,
				  char buffer[REASON_SIZE], const char **ret)
{
	if (level != TD_LEVEL_GOROUTINES) {
		*ret = td_level_lack(trace, level);
		return NULL;
	}
	bool exist = false;
	TD_TRY(td_goroutines_exist(trace, &exist));
	*ret = exist ? NULL : add_missing_binaries(trace, NO_GO, buffer);
	return NULL;
}

static struct td_error *write_layer(const struct td_query *query, enum td_level level)
{
	char buffer[REASON_SIZE];
	const char *reason = NULL;
	TD_TRY(find_lack(query->trace, level, buffer, &reason));
	if (reason)
		return td_error_new(TD_CONFLICT, "the layer \"%s\" is unavailable: %s",
				    names[level], reason);
	struct td_layer_page page = { .pid = td_get_u64(query->args, "pid", UINT64_MAX),
				      .last_id = td_get_u64(query->args, "row", UINT64_MAX),
				      .limit = td_get_u64(query->args, "limit", DEFAULT_ROWS) };
	TD_TRY(td_read_page_cursor(query->args, TD_NONE, &page.first_id));
	page.first_id = TD_MAX(page.first_id, td_get_u64(query->args, "row", 0));
	return write_page(query, level, &page);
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
		char buffer[REASON_SIZE];
		const char *reason = NULL;
		TD_TRY(find_lack(query->trace, level, buffer, &reason));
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
	{ "row", TD_INTEGER, 0, INT32_MAX },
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
