// The layers of a PT trace. They are three ways to group the index's `turns`.
#include "trace/questions/kernel/layers.h"
#include "base/paging.h"
#include "base/text.h"
#include "trace/questions/query.h"
#include "trace/replay/trace.h"

#define DEFAULT_LIMIT 1000
#define DEFAULT_RANGE_LIMIT 1000

// ?1 is the pid that rows must have, or -1.
#define OF_PID " AND ?1 IN (pid, -1)"
#define STATEMENTS(column)                                                                      \
	"SELECT " column ", count(*), sum(count), max(tsc), cpu, pid, tid FROM turns"           \
	" WHERE " column " BETWEEN ?2 AND ?3" OF_PID " GROUP BY 1 ORDER BY 1",                  \
		"SELECT thread, start, count, cpu, tid FROM turns WHERE " column " = ?2" OF_PID \
		" ORDER BY tsc, rowid LIMIT ?3 OFFSET ?4"

enum level { CPUS, TASKS, PROCESSES, GOROUTINES };

static const struct {
	const char *name;
	const char *rows_sql, *ranges_sql;
} levels[] = {
	[CPUS] = { "cpus", STATEMENTS("cpu") },
	[TASKS] = { "tasks", STATEMENTS("tid") },
	[PROCESSES] = { "processes", STATEMENTS("pid") },
	[GOROUTINES] = { "goroutines" },
};

// One row of a layer. The last three are of its latest turn.
struct group {
	uint32_t id;
	uint64_t ranges, instructions;
	uint32_t cpu, pid, tid;
};

static bool knows_a_task(struct td_trace *trace)
{
	td_index_each (row, &trace->db, "SELECT 1 FROM turns WHERE tid < ?", TD_NONE)
		return true;
	return false;
}

static const char *why_unavailable(struct td_trace *trace, enum level level)
{
	const struct td_bundle *bundle = &trace->bundle;
	if (level == GOROUTINES)
		return "a PT trace holds no memory, where Go keeps its goroutines; upload a kernel dump";
	if (level == CPUS && bundle->mode == TD_PER_THREAD)
		return "a per-thread trace does not say which CPU ran what; record per CPU";
	if (level == CPUS || bundle->mode != TD_KERNEL || knows_a_task(trace))
		return NULL;
	if (!bundle->clock.time_mult)
		return "the trace has no \"tscPerfZeroConversion\" to place its context switches by";
	return "no context-switch record covers any instruction; record them, and timestamps";
}

static void write_id(struct td_json *json, const char *key, uint32_t id)
{
	td_json_u64_if(json, key, id != TD_NONE, id);
}

static void write_name(struct td_trace *trace, enum level level, uint32_t id, struct td_json *json)
{
	if (level != CPUS && trace->bundle.mode != TD_KERNEL) {
		td_index_each (row, &trace->db, "SELECT name FROM threads WHERE tid = ?", id) {
			td_json_string(json, "name", td_index_text(&row, 0));
			return;
		}
	}
	const char *name = id == TD_NONE ? "unknown" : NULL;
	td_json_string(json, "name", level != CPUS && id == 0 ? "swapper" : name);
}

static void write_on(enum level level, const struct group *group, struct td_json *json)
{
	uint32_t below = level == TASKS ? group->cpu : group->tid;
	if (level == CPUS || below == TD_NONE) {
		td_json_null(json, "on");
		return;
	}
	td_json_begin_object(json, "on");
	td_json_string(json, "layer", levels[level - 1].name);
	td_json_u64(json, "id", below);
	td_json_end_object(json);
}

static void write_ranges(const struct td_query *query, enum level level, const struct group *group,
			 struct td_json *json)
{
	uint64_t next = td_get_u64(query->args, "rangeStart", 0);
	td_json_begin_array(json, "ranges");
	td_index_each (row, &query->trace->db, levels[level].ranges_sql,
		       td_get_u64(query->args, "pid", UINT64_MAX), group->id,
		       td_get_u64(query->args, "rangeLimit", DEFAULT_RANGE_LIMIT), next) {
		td_json_begin_object(json, NULL);
		td_json_u64(json, "tid", td_index_u64(&row, 0));
		td_json_u64(json, "start", td_index_u64(&row, 1));
		td_json_u64(json, "count", td_index_u64(&row, 2));
		write_id(json, "cpu", td_index_u32(&row, 3));
		write_id(json, "task", td_index_u32(&row, 4));
		td_json_end_object(json);
		next++;
	}
	td_json_end_array(json);
	td_json_u64(json, "rangeCount", group->ranges);
	td_json_u64_if(json, "nextRangeStart", next < group->ranges, next);
}

static void write_group(const struct td_query *query, enum level level, const struct group *group,
			struct td_json *json)
{
	td_json_begin_object(json, NULL);
	write_id(json, "id", group->id);
	write_name(query->trace, level, group->id, json);
	td_json_null(json, "state");
	write_id(json, "pid", level == CPUS ? TD_NONE : group->pid);
	write_on(level, group, json);
	td_json_u64(json, "instructions", group->instructions);
	write_ranges(query, level, group, json);
	td_json_raw(json, "frames", "[]");
	td_json_raw(json, "missing", "{}");
	td_json_end_object(json);
}

static void write_page(const struct td_query *query, enum level level, uint64_t first_id)
{
	uint64_t room = td_get_u64(query->args, "limit", DEFAULT_LIMIT), next = 0;
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "threads");
	td_index_each (row, &query->trace->db, levels[level].rows_sql,
		       td_get_u64(query->args, "pid", UINT64_MAX), first_id, TD_NONE) {
		struct group group = { .id = td_index_u32(&row, 0),
				       .ranges = td_index_u64(&row, 1),
				       .instructions = td_index_u64(&row, 2),
				       .cpu = td_index_u32(&row, 4),
				       .pid = td_index_u32(&row, 5),
				       .tid = td_index_u32(&row, 6) };
		if (!room--) {
			next = group.id;
			break;
		}
		write_group(query, level, &group, &json);
	}
	td_json_end_array(&json);
	td_json_raw(&json, "missing", "[]");
	if (next)
		td_json_wide(&json, "nextCursor", next);
	else
		td_json_null(&json, "nextCursor");
	td_json_end_object(&json);
}

static struct td_error *write_layer(const struct td_query *query, enum level level)
{
	const char *reason = why_unavailable(query->trace, level);
	if (reason)
		return td_error_new(TD_CONFLICT, "the layer \"%s\" is unavailable: %s",
				    levels[level].name, reason);
	uint64_t first_id = 0;
	TD_TRY(td_read_page_cursor(query->args, TD_NONE, &first_id));
	write_page(query, level, first_id);
	return NULL;
}

static struct td_error *answer_layer(const struct td_query *query)
{
	const char *name = td_get_string(query->args, "layer");
	for (enum level level = 0; level < TD_COUNT(levels); level++)
		if (td_text_equal(name, levels[level].name))
			return write_layer(query, level);
	return td_error_new(TD_NOT_FOUND, "there is no layer \"%.80s\"; /layers lists them", name);
}

static struct td_error *answer_layers(const struct td_query *query)
{
	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "layers");
	for (enum level level = 0; level < TD_COUNT(levels); level++) {
		const char *reason = why_unavailable(query->trace, level);
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "name", levels[level].name);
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
