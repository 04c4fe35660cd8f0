// Routes for the team's modules and debug files, with those of the debuginfod protocol.
#include "store/modules.h"

#include <inttypes.h>

#include "api/ingest_body.h"
#include "api/json_body.h"
#include "api/reply.h"

#define MAX_BUILD_IDS 10000

static struct td_error *begin_module(struct td_request *request, uint64_t declared_bytes)
{
	struct td_ingest_options options = {
		.kind = TD_INGEST_MODULE,
		.declared_bytes = declared_bytes,
		.trace_id = td_get_string(request->args, "trace"),
		.system_path = td_get_string(request->args, "systemPath"),
	};
	if (!options.trace_id != !options.system_path)
		return td_error_new(TD_BAD_ARGUMENT,
				    "give both \"trace\" and \"systemPath\", or neither");
	return td_ingest_body_begin(request, &options);
}

static struct td_error *post_module(struct td_request *request)
{
	struct td_stored_module module;
	TD_TRY(td_ingest_finish_module(request->body, &module));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "buildId", module.build_id);
	td_json_bool(&json, "hasGnuBuildId", module.has_gnu_build_id);
	td_json_bool(&json, "hasCode", module.has_code);
	td_json_bool(&json, "hasDebugInfo", module.has_debug_info);
	td_json_string(&json, "sha256", module.digest.hex);
	td_json_u64(&json, "sizeBytes", module.size_bytes);
	td_json_u64(&json, "reindexedTraces", module.reindexed_traces);
	td_json_end_object(&json);
	return td_reply_written(request, 201, TD_MEDIA_JSON, &out);
}

static struct td_error *write_if_missing(struct td_store *store, struct json_object *id,
					 struct td_json *json)
{
	if (!json_object_is_type(id, json_type_string))
		return td_error_new(TD_BAD_ARGUMENT, "a build id is a string of hex digits");
	bool present;
	TD_TRY(td_store_has_module(store, json_object_get_string(id), TD_MODULE_EXECUTABLE,
				   &present));
	if (!present)
		td_json_string(json, NULL, json_object_get_string(id));
	return NULL;
}

static struct td_error *post_missing(struct td_request *request)
{
	TD_AUTO_JSON struct json_object *body = NULL;
	TD_TRY(td_request_json(request, &body));
	struct json_object *ids = td_get_member(body, "buildIds", json_type_array);
	if (!ids || json_object_object_length(body) != 1)
		return td_error_new(TD_BAD_ARGUMENT, "the body must be {\"buildIds\": [...]}");
	if (td_get_length(ids) > MAX_BUILD_IDS)
		return td_error_new(TD_TOO_LARGE, "ask about %d build ids at most in one request",
				    MAX_BUILD_IDS);

	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, "buildIds");
	for (size_t i = 0; i < td_get_length(ids); i++)
		TD_TRY(td_error_wrap(
			write_if_missing(request->store, json_object_array_get_idx(ids, i), &json),
			"/buildIds/%zu", i));
	td_json_end_array(&json);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}

static struct td_error *send_module(struct td_request *request, enum td_module_role role)
{
	struct td_stored_file file;
	TD_TRY(td_store_open_module(request->store, td_request_segment(request, "buildId"), role,
				    &file));
	TD_TRY(td_reply_file(request, &file));
	return td_reply_header(request, "X-DEBUGINFOD-SIZE", "%" PRIu64, file.size_bytes);
}

static struct td_error *get_executable(struct td_request *request)
{
	return send_module(request, TD_MODULE_EXECUTABLE);
}

static struct td_error *get_debug_info(struct td_request *request)
{
	return send_module(request, TD_MODULE_DEBUG_INFO);
}

static const struct td_body_reader module_body = { begin_module, td_ingest_body_write,
						   td_ingest_body_release };

static const struct td_parameter module_parameters[] = {
	{ "trace", TD_STRING },
	{ "systemPath", TD_STRING },
	{ 0 },
};

const struct td_route td_module_routes[] = {
	{ "POST", "/v1/modules", TD_SCOPE_WRITE, module_parameters, &module_body, post_module },
	// Those who upload ask this, and may have no other scope.
	{ "POST", "/v1/modules/missing", TD_SCOPE_WRITE, .body = &td_json_body, post_missing },
	{ "GET", "/buildid/{buildId}/executable", TD_SCOPE_READ, .handler = get_executable },
	{ "GET", "/buildid/{buildId}/debuginfo", TD_SCOPE_READ, .handler = get_debug_info },
	{ 0 },
};
