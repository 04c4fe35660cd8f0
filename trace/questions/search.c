// Where a function was entered, a line reached, or an address run.
#include <json-c/json.h>

#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "trace/questions/arguments.h"
#include "trace/questions/query.h"
#include "trace/replay/search/find.h"

#define DEFAULT_LIMIT 1000

// The caller frees `*ret_file`.
static struct td_error *parse_line(const char *text, char **ret_file, uint64_t *ret_line)
{
	const char *colon = strrchr(text, ':');
	if (!colon || colon == text || !td_parse_u64(colon + 1, 10, ret_line) || !*ret_line)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"line\" must be FILE:NUMBER, such as \"main.c:12\", not \"%.80s\"",
			text);
	TD_TRY_ALLOC(*ret_file, strndup(text, (size_t)(colon - text)));
	return NULL;
}

static struct td_error *parse_address(const char *text, uint64_t *ret)
{
	if (strncasecmp(text, "0x", 2) == 0 && td_parse_u64(text + 2, 16, ret))
		return NULL;
	return td_error_new(
		TD_BAD_ARGUMENT,
		"parameter \"address\" must be hexadecimal, such as \"0x401a2f\", not \"%.80s\"",
		text);
}

static struct td_error *read_target(const struct td_query *query,
				    const struct td_replay_thread *thread, struct td_target *target)
{
	struct td_target_name name = { .function = td_get_string(query->args, "function"),
				       .module = td_get_string(query->args, "module") };
	const char *line = td_get_string(query->args, "line");
	const char *address = td_get_string(query->args, "address");
	if (!!name.function + !!line + !!address != 1)
		return td_error_new(TD_BAD_ARGUMENT,
				    "give exactly one of \"function\", \"address\" and \"line\"");
	TD_AUTO_FREE char *file = NULL;
	if (line)
		TD_TRY(parse_line(line, &file, &name.line));
	if (address)
		TD_TRY(parse_address(address, &name.address));
	name.file = file;
	name.ongoing_in = td_get_bool(query->args, "ongoing", false) ? thread : NULL;
	TD_TRY(td_target_resolve(target, query->trace, &name));
	if (target->hint && address && !name.module) {
		TD_AUTO_FREE char *reason = TD_TAKE(target->hint);
		TD_TRY_ALLOC(
			target->hint,
			td_format("%s; for a file's own address, give \"module\" too", reason));
	}
	return NULL;
}

static const char *choose_hint(const struct td_query *query, const struct td_replay_thread *thread,
			       const struct td_find *find)
{
	if (find->targets->hint)
		return find->targets->hint;
	bool searched_all =
		find->next == TD_OUTSIDE && !json_object_object_get(query->args, "from");
	return searched_all && !find->matches.count ? td_find_explain_none(thread) : NULL;
}

static struct td_error *answer_search(const struct td_query *query)
{
	struct td_replay_thread thread;
	TD_TRY(td_read_thread(query->trace, td_get_string(query->args, "tid"), &thread));
	TD_CLEANUP(td_target_deinit) struct td_target target = { 0 };
	TD_TRY(read_target(query, &thread, &target));
	bool is_backward = td_text_equal(td_get_string(query->args, "direction"), "backward");
	uint64_t from =
		td_thread_index(&thread, td_get_i64(query->args, "from", is_backward ? -1 : 0));
	TD_CLEANUP(td_find_deinit)
	struct td_find find = {
		.targets = &target,
		.target_count = 1,
		.direction = is_backward ? TD_BACKWARD : TD_FORWARD,
		.limit = td_get_u64(query->args, "limit", DEFAULT_LIMIT),
	};
	TD_TRY(td_find_from(&thread, from, &find));

	struct td_json json = { query->out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "matches");
	td_vec_each (match, &find.matches) {
		td_json_begin_object(&json, NULL);
		td_json_u64(&json, "index", match->index);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_u64_if(&json, "next", find.next != TD_OUTSIDE, find.next);
	td_json_bool(&json, "inlined", target.kind == TD_TARGET_INLINED && target.ranges.count);
	td_json_bool(&json, "ongoing", target.kind == TD_TARGET_ONGOING);
	td_json_string(&json, "hint", choose_hint(query, &thread, &find));
	td_json_string(&json, "caveat", td_omissions_caveat(query->trace->omissions));
	td_json_end_object(&json);
	return NULL;
}

static const struct td_parameter parameters[] = {
	{ "function", TD_STRING },
	{ "address", TD_STRING },
	{ "line", TD_STRING },
	{ "module", TD_STRING },
	{ "ongoing", TD_BOOLEAN },
	{ "from", TD_INTEGER, INT64_MIN, INT64_MAX },
	{ "direction", TD_ENUM, .choices = TD_CHOICES("forward", "backward") },
	{ "limit", TD_INTEGER, 1, TD_MAX_PAGE_ITEMS },
	TD_REVISION_PARAMETER,
	{ 0 },
};

const struct td_question td_search_question = {
	.path = "/v1/traces/{id}/threads/{tid}/search",
	.parameters = parameters,
	.formats = TD_CHOICES("json"),
	.on_pt = answer_search,
};
