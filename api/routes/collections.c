// Routes that record on the daemon's host.
#include "api/collections/registry.h"
#include "api/http/json_body.h"
#include "api/http/listing.h"
#include "api/http/reply.h"
#include "api/routes/collection_body.h"
#include "api/routes/collection_json.h"
#include "api/routes/trace_json.h"
#include "base/number.h"
#include "base/text.h"

// Live bytes are copied to memory, so that a slow client cannot hold the collector up.
#define MAX_READ_BYTES (INT64_C(256) << 20)

static const char *const kinds[] = { [TD_DATA_IPT] = "ipt", [TD_DATA_SIDEBAND] = "sideband", NULL };

static struct td_error *get_host(struct td_request *request)
{
	struct td_host host;
	td_host_describe(&host);
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_bool(&json, "allowCollect", td_collections_are_allowed(request->collections));
	td_json_begin_array(&json, "backends");
	for (size_t i = 0; i < TD_COUNT(host.backends); i++) {
		const struct td_backend_info *backend = &host.backends[i];
		td_json_begin_object(&json, NULL);
		td_json_string(&json, "name", backend->name);
		td_json_bool(&json, "available", backend->available);
		td_json_string(&json, "reason", backend->available ? NULL : backend->reason);
		td_json_end_object(&json);
	}
	td_json_end_array(&json);
	td_json_cpu_info(&json, "cpuInfo", &host.cpu_info);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}

static struct td_error *find(struct td_request *request, struct td_collection **ret)
{
	return td_collections_find(request->collections, td_request_segment(request, "id"), ret);
}

static struct td_error *reply_collection(struct td_request *request, unsigned status,
					 struct td_collection *collection)
{
	if (td_get_bool(request->args, "wait", false))
		td_collection_await_outcome(collection, TD_MAX_WAIT_MS, td_request_socket(request));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_collection_visit(collection, td_json_collection, &(struct td_json){ &out });
	return td_reply_written(request, status, TD_MEDIA_JSON, &out);
}

static struct td_error *read_plan(struct td_request *request, struct td_collect_plan *plan)
{
	TD_AUTO_JSON struct json_object *body = NULL;
	TD_TRY(td_request_json(request, &body));
	return td_collect_plan_read(plan, body);
}

// For a process or thread that the body names, 404 would read as a wrong URL.
static struct td_error *blame_body(struct td_error *err)
{
	if (err && err->code == TD_NOT_FOUND)
		err->code = TD_BAD_ARGUMENT;
	return err;
}

static struct td_error *post_collection(struct td_request *request)
{
	if (!td_collections_are_allowed(request->collections))
		return td_error_new(
			TD_FORBIDDEN,
			"collection runs commands on the server, so it is off: start the server with --allow-collect");
	TD_CLEANUP(td_collect_plan_deinit) struct td_collect_plan plan = { 0 };
	TD_TRY(read_plan(request, &plan));
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	TD_TRY(blame_body(td_collections_add(request->collections, &plan, &collection)));
	TD_TRY(reply_collection(request, 201, collection));
	return td_reply_header(request, "Location", "/v1/collections/%s",
			       td_collection_id(collection));
}

static struct td_error *list_collections(struct td_request *request, struct td_page *page,
					 struct td_json *json)
{
	td_collections_list(request->collections, page, td_json_collection, json);
	return NULL;
}

static struct td_error *get_collections(struct td_request *request)
{
	return td_reply_listing(request, "collections", list_collections);
}

static struct td_error *get_collection(struct td_request *request)
{
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	TD_TRY(find(request, &collection));
	return reply_collection(request, 200, collection);
}

static struct td_error *delete_collection(struct td_request *request)
{
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	TD_TRY(find(request, &collection));
	td_collections_remove(request->collections, collection);
	return td_reply_bytes(request, 204, NULL, NULL, 0);
}

static struct td_error *send_data(struct td_request *request, bool is_cpu, uint64_t id)
{
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	TD_TRY(find(request, &collection));
	size_t kind = td_choice_index(kinds, td_get_string(request->args, "kind") ?: "ipt");
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_TRY(td_collection_read(collection, is_cpu, id, (enum td_data_kind)kind,
				  td_get_u64(request->args, "offset", 0),
				  td_get_u64(request->args, "size", MAX_READ_BYTES + 1), &out));
	if (out.size > MAX_READ_BYTES)
		return td_error_new(
			TD_BAD_ARGUMENT,
			"there is more than %s, the limit for one reply: read it in parts, with \"offset\" and \"size\"",
			td_format_size(MAX_READ_BYTES).text);
	return td_reply_written(request, 200, TD_MEDIA_BYTES, &out);
}

static struct td_error *get_thread_data(struct td_request *request)
{
	const char *text = td_request_segment(request, "tid");
	uint64_t tid = 0;
	if (!td_text_equal(text, "main") && (!td_parse_u64(text, 10, &tid) || !tid))
		return td_error_new(TD_BAD_ARGUMENT,
				    "a thread is a number above 0, or \"main\", not \"%.80s\"",
				    text);
	return send_data(request, false, tid);
}

static struct td_error *get_cpu_data(struct td_request *request)
{
	const char *text = td_request_segment(request, "cpu");
	uint64_t cpu;
	if (!td_parse_u64(text, 10, &cpu))
		return td_error_new(TD_BAD_ARGUMENT, "a CPU is a number, not \"%.80s\"", text);
	return send_data(request, true, cpu);
}

static struct td_error *post_thread(struct td_request *request)
{
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	TD_TRY(find(request, &collection));
	TD_AUTO_JSON struct json_object *body = NULL;
	TD_TRY(td_request_json(request, &body));
	struct td_thread_request thread;
	TD_TRY(td_thread_request_read(body, &thread));
	TD_TRY(blame_body(td_collection_add_thread(collection, &thread)));
	return reply_collection(request, 200, collection);
}

static struct td_error *post_snapshot(struct td_request *request)
{
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	TD_TRY(find(request, &collection));
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(td_collection_snapshot(collection, &trace));
	return td_reply_new_trace(request, &trace);
}

static struct td_error *post_stop(struct td_request *request)
{
	TD_AUTO_COLLECTION struct td_collection *collection = NULL;
	TD_TRY(find(request, &collection));
	uint64_t tid = td_get_u64(request->args, "tid", 0);
	if (tid) {
		TD_TRY(td_collection_stop_thread(collection, tid));
		TD_AUTO_RECORD struct td_trace_record trace = { 0 };
		TD_TRY(td_collection_snapshot(collection, &trace));
	} else {
		td_collection_end(collection, TD_ENDING_STOP);
		td_collection_await_outcome(collection, TD_MAX_WAIT_MS, td_request_socket(request));
		TD_TRY(td_collection_failure(collection));
	}
	return reply_collection(request, 200, collection);
}

static const struct td_parameter wait_parameters[] = { { "wait", TD_BOOLEAN }, { 0 } };
static const struct td_parameter page_parameters[] = { TD_PAGE_PARAMETERS, { 0 } };
static const struct td_parameter stop_parameters[] = { { "tid", TD_INTEGER, 1, INT32_MAX }, { 0 } };
static const struct td_parameter data_parameters[] = {
	{ "kind", TD_ENUM, .choices = kinds },
	{ "offset", TD_INTEGER, 0, INT64_MAX },
	{ "size", TD_INTEGER, 0, MAX_READ_BYTES },
	{ 0 },
};

const struct td_route td_collection_routes[] = {
	{ "GET", "/v1/host", TD_SCOPE_READ, .handler = get_host },
	{ "POST", "/v1/collections", TD_SCOPE_COLLECT, wait_parameters, &td_json_body,
	  post_collection },
	{ "GET", "/v1/collections", TD_SCOPE_COLLECT, page_parameters, .handler = get_collections },
	{ "GET", "/v1/collections/{id}", TD_SCOPE_COLLECT, wait_parameters,
	  .handler = get_collection },
	{ "DELETE", "/v1/collections/{id}", TD_SCOPE_COLLECT, .handler = delete_collection },
	{ "POST", "/v1/collections/{id}/threads", TD_SCOPE_COLLECT, .body = &td_json_body,
	  post_thread },
	{ "GET", "/v1/collections/{id}/threads/{tid}/data", TD_SCOPE_COLLECT, data_parameters,
	  .handler = get_thread_data },
	{ "GET", "/v1/collections/{id}/cpus/{cpu}/data", TD_SCOPE_COLLECT, data_parameters,
	  .handler = get_cpu_data },
	{ "POST", "/v1/collections/{id}/snapshot", TD_SCOPE_COLLECT, wait_parameters,
	  .handler = post_snapshot },
	{ "POST", "/v1/collections/{id}/stop", TD_SCOPE_COLLECT, stop_parameters,
	  .handler = post_stop },
	{ 0 },
};
