// The route that lists failures across builds.
#include "api/http/listing.h"
#include "api/http/timestamp.h"
#include "api/routes/finding_json.h"
#include "api/routes/tags.h"
#include "store/traces.h"

static void write_run(struct td_json *json, const char *key, const struct td_group_run *run)
{
	if (!run) {
		td_json_null(json, key);
		return;
	}
	td_json_begin_object(json, key);
	td_json_string(json, "id", run->id.text);
	td_json_string(json, "name", run->name);
	td_json_timestamp(json, "createdAt", run->created_at_ms);
	td_json_string(json, "commit", run->commit);
	td_json_string(json, "branch", run->branch);
	td_json_end_object(json);
}

static void write_recent(struct td_json *json, const struct td_failure_group *group)
{
	td_json_begin_array(json, "traces");
	for (size_t i = 0; i < group->traces.count; i++)
		td_json_string(json, NULL, group->traces.items[i]->id.text);
	td_json_end_array(json);
	td_json_begin_array(json, "commits");
	for (size_t i = 0; i < group->commits.count; i++)
		td_json_string(json, NULL, group->commits.items[i]->commit);
	td_json_end_array(json);
	td_json_u64(json, "commitCount", group->commits.total);
	td_json_begin_array(json, "branches");
	for (size_t i = 0; i < group->branches.count; i++)
		td_json_string(json, NULL, group->branches.items[i]->branch);
	td_json_end_array(json);
	td_json_u64(json, "branchCount", group->branches.total);
}

static void write_days(struct td_json *json, const char *key, const uint32_t *counts)
{
	td_json_begin_array(json, key);
	for (size_t day = 0; day < TD_HISTORY_DAYS; day++)
		td_json_u64(json, NULL, counts[day]);
	td_json_end_array(json);
}

static struct td_error *write_group(void *json, const struct td_failure_group *group)
{
	const struct td_group_run *last = group->traces.items[0];
	td_json_begin_object(json, NULL);
	td_json_finding_members(json, group->finding);
	td_json_u64(json, "count", group->traces.total);
	td_json_timestamp(json, "firstSeen", group->first->created_at_ms);
	td_json_timestamp(json, "lastSeen", last->created_at_ms);
	td_json_bool(json, "flaky", group->is_flaky);
	write_recent(json, group);
	write_run(json, "first", group->first);
	write_run(json, "last", last);
	write_run(json, "lastPass", group->last_pass);
	td_json_begin_object(json, "history");
	td_json_timestamp(json, "from", group->history_from_ms);
	write_days(json, "failed", group->failed);
	write_days(json, "passed", group->passed);
	td_json_end_object(json);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *list_failures(struct td_request *request, struct td_page *page,
				      struct td_json *json)
{
	TD_AUTO_TAGS struct td_tag_list tags = { 0 };
	TD_TRY(td_tag_list_read(&tags, request->args, TD_TAGS_TO_MATCH));
	struct td_group_filter filter = {
		.tags = tags.items,
		.tag_count = tags.count,
		.by_flakiness = json_object_object_get(request->args, "flaky"),
		.is_flaky = td_get_bool(request->args, "flaky", false),
	};
	TD_TRY(td_read_signature(request->args, &filter.signature));
	return td_store_list_failures(request->store, &filter, page, write_group, json);
}

static struct td_error *get_failures(struct td_request *request)
{
	return td_reply_listing(request, "failures", list_failures);
}

static const struct td_parameter parameters[] = {
	{ "tag", TD_STRING, .repeated = true },
	{ "signature", TD_STRING },
	{ "flaky", TD_BOOLEAN },
	TD_PAGE_PARAMETERS,
	{ 0 },
};

const struct td_route td_failure_routes[] = {
	{ "GET", "/v1/failures", TD_SCOPE_READ, parameters, .handler = get_failures },
	{ 0 },
};
