// Routes that list, show, change and delete traces.
#include "store/traces.h"

#include "api/http/json_body.h"
#include "api/http/listing.h"
#include "api/http/reply.h"
#include "api/http/timestamp.h"
#include "api/routes/finding_json.h"
#include "api/routes/tags.h"
#include "api/routes/trace_json.h"
#include "api/routes/trace_patch.h"

#define DEFAULT_BASELINES 5
#define MAX_BASELINES 100

static struct td_error *write_trace(void *json, const struct td_trace_record *trace)
{
	td_json_trace(json, NULL, trace);
	return NULL;
}

static struct td_error *list_traces(struct td_request *request, struct td_page *page,
				    struct td_json *json)
{
	TD_AUTO_TAGS struct td_tag_list tags = { 0 };
	TD_TRY(td_tag_list_read(&tags, request->args, TD_TAGS_TO_MATCH));
	struct td_trace_filter filter = {
		.tags = tags.items,
		.tag_count = tags.count,
		.module = td_get_string(request->args, "module"),
		.function = td_get_string(request->args, "function"),
		.text = td_get_string(request->args, "q"),
		.state = td_get_string(request->args, "state"),
		.outcome = td_get_string(request->args, "outcome"),
	};
	TD_TRY(td_read_signature(request->args, &filter.signature));
	return td_store_list_traces(request->store, &filter, page, write_trace, json);
}

static struct td_error *get_traces(struct td_request *request)
{
	return td_reply_listing(request, "traces", list_traces);
}

static struct td_error *get_trace(struct td_request *request)
{
	const char *id = td_request_segment(request, "id");
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	if (td_get_bool(request->args, "wait", false))
		TD_TRY(td_store_wait_trace(request->store, id, TD_MAX_WAIT_MS,
					   td_request_socket(request), &trace));
	else
		TD_TRY(td_store_get_trace(request->store, id, &trace));
	return td_reply_trace(request, 200, &trace);
}

static struct td_error *patch_trace(struct td_request *request)
{
	TD_AUTO_JSON struct json_object *body = NULL;
	TD_TRY(td_request_json(request, &body));
	TD_CLEANUP(td_parsed_patch_deinit) struct td_parsed_patch parsed = { 0 };
	TD_TRY(td_parsed_patch_read(&parsed, body));
	TD_TRY(td_store_patch_trace(request->store, td_request_segment(request, "id"),
				    &parsed.patch));
	return get_trace(request);
}

static struct td_error *get_expiry(struct td_request *request)
{
	struct td_expiry expiry;
	TD_TRY(td_store_get_expiry(request->store, td_request_segment(request, "id"), &expiry));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "rule", expiry.rule);
	td_json_timestamp(&json, "dueAt", expiry.due_at_ms);
	td_json_bool(&json, "overdue", expiry.is_overdue);
	td_json_u64(&json, "graceSeconds", expiry.grace_ms / 1000);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}

static struct td_error *post_reindex(struct td_request *request)
{
	TD_TRY(td_store_reindex_trace(request->store, td_request_segment(request, "id")));
	return get_trace(request);
}

static struct td_error *delete_trace(struct td_request *request)
{
	TD_TRY(td_store_delete_trace(request->store, td_request_segment(request, "id"),
				     td_get_bool(request->args, "evenIfPinned", false)));
	return td_reply_bytes(request, 204, NULL, NULL, 0);
}

static struct td_error *write_thread(void *json, const struct td_thread_record *thread)
{
	td_json_begin_object(json, NULL);
	td_json_u64(json, "pid", thread->pid);
	td_json_u64(json, "tid", thread->tid);
	td_json_string(json, "name", thread->name);
	td_json_u64(json, "instructions", thread->instructions);
	td_json_u64(json, "errors", thread->errors);
	td_json_bool(json, "main", thread->is_main);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *list_threads(struct td_request *request, struct td_page *page,
				     struct td_json *json)
{
	return td_store_list_threads(request->store, td_request_segment(request, "id"), page,
				     write_thread, json);
}

static struct td_error *get_threads(struct td_request *request)
{
	return td_reply_listing(request, "threads", list_threads);
}

static struct td_error *write_module(void *json, const struct td_module_record *module)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "name", module->name);
	td_json_string(json, "systemPath", module->system_path);
	td_json_string(json, "buildId", module->build_id);
	if (module->has_load_address)
		td_json_address(json, "loadAddress", module->load_address);
	else
		td_json_null(json, "loadAddress");
	td_json_bool(json, "own", module->is_own);
	td_json_bool(json, "present", module->present);
	td_json_bool(json, "hasDebugInfo", module->has_debug_info);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *list_modules(struct td_request *request, struct td_page *page,
				     struct td_json *json)
{
	return td_store_list_modules(request->store, td_request_segment(request, "id"), page,
				     write_module, json);
}

static struct td_error *get_modules(struct td_request *request)
{
	return td_reply_listing(request, "modules", list_modules);
}

static const char *const likeness_names[] = {
	[TD_SAME_NAME_AND_COMMAND] = "name-and-command",
	[TD_SAME_NAME] = "name",
	[TD_SAME_COMMAND] = "command",
};

static struct td_error *write_baseline(void *json, const struct td_baseline *baseline)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "likeness", likeness_names[baseline->likeness]);
	td_json_bool(json, "chosen", baseline->is_chosen);
	td_json_trace(json, "trace", baseline->trace);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *get_baselines(struct td_request *request)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "baselines");
	struct td_baseline_filter filter = { td_get_u64(request->args, "limit",
							DEFAULT_BASELINES) };
	TD_TRY(td_store_list_baselines(request->store, td_request_segment(request, "id"), filter,
				       write_baseline, &json));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}

static const struct td_parameter filter_parameters[] = {
	{ "tag", TD_STRING, .repeated = true },
	{ "module", TD_STRING },
	{ "function", TD_STRING },
	{ "q", TD_STRING },
	{ "state", TD_ENUM, .choices = TD_CHOICES("indexing", "ready", "needs-module", "failed") },
	{ "outcome", TD_ENUM, .choices = TD_CHOICES("passed", "failed", "unknown") },
	{ "signature", TD_STRING },
	TD_PAGE_PARAMETERS,
	{ 0 },
};
static const struct td_parameter wait_parameters[] = { { "wait", TD_BOOLEAN }, { 0 } };
static const struct td_parameter delete_parameters[] = { { "evenIfPinned", TD_BOOLEAN }, { 0 } };
static const struct td_parameter page_parameters[] = { TD_PAGE_PARAMETERS, { 0 } };
static const struct td_parameter baseline_parameters[] = {
	{ "limit", TD_INTEGER, 1, MAX_BASELINES }, { 0 }
};

const struct td_route td_trace_routes[] = {
	{ "GET", "/v1/traces", TD_SCOPE_READ, filter_parameters, .handler = get_traces },
	{ "GET", "/v1/traces/{id}", TD_SCOPE_READ, wait_parameters, .handler = get_trace,
	  .admits_uploaders = true },
	{ "PATCH", "/v1/traces/{id}", TD_SCOPE_WRITE, .body = &td_json_body, patch_trace },
	{ "DELETE", "/v1/traces/{id}", TD_SCOPE_WRITE, delete_parameters, .handler = delete_trace },
	{ "GET", "/v1/traces/{id}/expiry", TD_SCOPE_READ, .handler = get_expiry },
	{ "POST", "/v1/traces/{id}/reindex", TD_SCOPE_WRITE, wait_parameters,
	  .handler = post_reindex },
	{ "GET", "/v1/traces/{id}/threads", TD_SCOPE_READ, page_parameters, .handler = get_threads,
	  .admits_uploaders = true },
	{ "GET", "/v1/traces/{id}/modules", TD_SCOPE_READ, page_parameters, .handler = get_modules,
	  .admits_uploaders = true },
	{ "GET", "/v1/traces/{id}/baselines", TD_SCOPE_READ, baseline_parameters,
	  .handler = get_baselines },
	{ 0 },
};
