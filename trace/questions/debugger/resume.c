// Where a debugger's process stops next, forwards or backwards.
#include "trace/replay/debugger/resume.h"

#include "base/text.h"
#include "trace/questions/debugger/moment.h"

static const char *const ways[] = { "instruction", "line", "over", "out", "continue", NULL };
static const enum td_step_unit units[] = { TD_STEP_INSTRUCTION, TD_STEP_LINE, TD_STEP_OVER,
					   TD_STEP_OUT };

static int compare_addresses(const void *a, const void *b)
{
	return TD_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct td_error *read_step(const struct td_query *query, struct td_resumption *resumption)
{
	size_t way = td_choice_index(ways, td_get_string(query->args, "by") ?: "continue");
	resumption->is_step = way < TD_COUNT(units);
	if (!resumption->is_step)
		return NULL;
	resumption->unit = units[way];
	resumption->is_looping = td_get_bool(query->args, "looping", false);
	resumption->takes_whole_line = td_get_bool(query->args, "wholeLine", false);
	resumption->up = td_get_u64(query->args, "up", 0);
	resumption->inlined = (uint32_t)td_get_u64(query->args, "inlined", TD_NONE);
	if (!td_get_string(query->args, "range"))
		return NULL;
	TD_AUTO_VEC struct td_address_list range = { 0 };
	TD_TRY(td_read_addresses(query, "range", 2, 2, &range));
	resumption->range_start = range.items[0];
	resumption->range_end = range.items[1];
	return NULL;
}

static struct td_error *write_halt(struct td_json *json, const struct td_halt *halt)
{
	static const char *const reasons[] = {
		[TD_HALT_STEP] = "step",
		[TD_HALT_BREAKPOINT] = "breakpoint",
		[TD_HALT_START] = "start",
		[TD_HALT_END] = "end",
	};
	td_json_begin_object(json, NULL);
	td_json_string(json, "reason", reasons[halt->reason]);
	TD_TRY(td_json_moment(json, &halt->moment));
	td_json_u64(json, "tid", halt->point.tid);
	td_json_u64(json, "index", halt->point.index);
	td_json_bool(json, "ended", halt->has_ended);
	td_json_bool(json, "cutShort", halt->is_cut_short);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *answer_resume(const struct td_query *query)
{
	TD_CLEANUP(td_asked_debuggee_deinit) struct td_asked_debuggee asked = { 0 };
	TD_TRY(td_read_debuggee(query, &asked));
	TD_AUTO_VEC struct td_address_list breakpoints = { 0 };
	TD_TRY(td_read_addresses(query, "breakpoints", 0, TD_MAX_BREAKPOINTS, &breakpoints));
	td_vec_sort(&breakpoints, compare_addresses);
	bool is_backward = td_text_equal(td_get_string(query->args, "direction"), "backward");
	struct td_resumption resumption = {
		.direction = is_backward ? TD_BACKWARD : TD_FORWARD,
		.tid = td_get_u64(query->args, "thread", td_vec_last(&asked.moment)->tid),
		.is_alone = td_get_bool(query->args, "alone", false),
		.breakpoints = breakpoints.items,
		.breakpoint_count = breakpoints.count,
		.until = td_get_u64(query->args, "until", TD_OUTSIDE),
	};
	TD_TRY(read_step(query, &resumption));
	struct td_halt halt = { 0 };
	struct td_error *err = td_resume(&asked.debuggee, &resumption, &halt) ?:
				       write_halt(&(struct td_json){ query->out }, &halt);
	td_vec_free(&halt.moment);
	return err;
}

static const struct td_parameter parameters[] = {
	{ "moment", TD_STRING },
	{ "direction", TD_ENUM, .choices = TD_CHOICES("forward", "backward") },
	{ "breakpoints", TD_STRING },
	{ "thread", TD_INTEGER, 0, INT64_MAX },
	{ "alone", TD_BOOLEAN },
	{ "until", TD_INTEGER, 0, INT64_MAX },
	{ "by", TD_ENUM, .choices = ways },
	{ "range", TD_STRING },
	{ "looping", TD_BOOLEAN },
	{ "wholeLine", TD_BOOLEAN },
	{ "up", TD_INTEGER, 0, INT32_MAX },
	{ "inlined", TD_INTEGER, 0, INT32_MAX },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_debugger_resume_question = {
	.path = "/v1/traces/{id}/debugger/resume",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_resume,
};
