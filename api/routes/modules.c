// Routes for the team's modules and debug files, with those of the debuginfod protocol.
#include "store/modules.h"
#include "api/access/access.h"

#include <inttypes.h>

#include "api/http/json_body.h"
#include "api/http/listing.h"
#include "api/http/reply.h"
#include "api/http/timestamp.h"
#include "api/routes/ingest_body.h"
#include "base/text.h"

#define MAX_BUILD_IDS 10000

static struct td_error *begin_module(struct td_request *request, uint64_t declared_bytes)
{
	struct td_ingest_options options = {
		.kind = TD_INGEST_MODULE,
		.uploader = td_access_uploader(request),
		.declared_bytes = declared_bytes,
		.trace_id = td_get_string(request->args, "trace"),
		.system_path = td_get_string(request->args, "systemPath"),
	};
	if (!options.trace_id != !options.system_path)
		return td_error_new(TD_BAD_ARGUMENT,
				    "give both \"trace\" and \"systemPath\", or neither");
	if (options.trace_id)
		TD_TRY(td_access_require_for_trace(request, TD_SCOPE_WRITE, options.trace_id));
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

static struct td_error *write_posted(void *json, const struct td_posted_module *module)
{
	td_json_begin_object(json, NULL);
	td_json_string(json, "buildId", module->build_id);
	td_json_bool(json, "hasCode", module->has_code);
	td_json_bool(json, "hasDebugInfo", module->has_debug_info);
	td_json_string(json, "sha256", module->digest);
	td_json_u64(json, "sizeBytes", module->size_bytes);
	td_json_timestamp(json, "postedAt", module->posted_at_ms);
	td_json_bool(json, "inUse", module->in_use);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *list_posted(struct td_request *request, struct td_page *page,
				    struct td_json *json)
{
	return td_store_list_posted_modules(request->store, page, write_posted, json);
}

static struct td_error *get_modules(struct td_request *request)
{
	return td_reply_listing(request, "modules", list_posted);
}

static struct td_error *delete_module(struct td_request *request)
{
	TD_TRY(td_store_delete_module(request->store, td_request_segment(request, "buildId")));
	return td_reply_bytes(request, 204, NULL, NULL, 0);
}

static struct td_error *write_id_if_missing(struct td_store *store, struct json_object *id,
					    struct td_json *json)
{
	if (!json_object_is_type(id, json_type_string))
		return td_error_new(TD_BAD_ARGUMENT, "a build id is a string of hex digits");
	bool present;
	TD_TRY(td_store_has_module(store, json_object_get_string(id), TD_MODULE_EXECUTABLE, NULL,
				   &present));
	if (!present)
		td_json_string(json, NULL, json_object_get_string(id));
	return NULL;
}

static struct td_error *write_file_if_missing(struct td_store *store, struct json_object *file,
					      struct td_json *json)
{
	const char *id = td_get_string(file, "buildId"), *role = td_get_string(file, "role");
	bool is_code = td_text_equal(role, "executable");
	struct td_digest digest;
	if (!id || !td_digest_parse(td_get_string(file, "sha256"), &digest) ||
	    (!is_code && !td_text_equal(role, "debuginfo")))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"a file has a \"buildId\", a \"sha256\" in lower-case hex, and the \"role\" executable or debuginfo");
	bool present;
	TD_TRY(td_store_has_module(store, id, is_code ? TD_MODULE_EXECUTABLE : TD_MODULE_DEBUG_INFO,
				   &digest, &present));
	if (present)
		return NULL;
	td_json_begin_object(json, NULL);
	td_json_string(json, "buildId", id);
	td_json_string(json, "sha256", digest.hex);
	td_json_string(json, "role", role);
	td_json_end_object(json);
	return NULL;
}

static struct td_error *post_missing(struct td_request *request)
{
	TD_AUTO_JSON struct json_object *body = NULL;
	TD_TRY(td_request_json(request, &body));
	bool by_file = td_get_member(body, "files", json_type_array) != NULL;
	const char *key = by_file ? "files" : "buildIds";
	struct json_object *ids = td_get_member(body, key, json_type_array);
	if (!ids || json_object_object_length(body) != 1)
		return td_error_new(TD_BAD_ARGUMENT,
				    "the body must be {\"buildIds\": [...]} or {\"files\": [...]}");
	if (td_get_length(ids) > MAX_BUILD_IDS)
		return td_error_new(TD_TOO_LARGE, "ask about %d build ids at most in one request",
				    MAX_BUILD_IDS);

	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_begin_array(&json, key);
	for (size_t i = 0; i < td_get_length(ids); i++) {
		struct json_object *item = json_object_array_get_idx(ids, i);
		TD_TRY(td_error_wrap(by_file ? write_file_if_missing(request->store, item, &json) :
					       write_id_if_missing(request->store, item, &json),
				     "/%s/%zu", key, i));
	}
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
static const struct td_parameter page_parameters[] = { TD_PAGE_PARAMETERS, { 0 } };

const struct td_route td_module_routes[] = {
	{ "GET", "/v1/modules", TD_SCOPE_READ, page_parameters, .handler = get_modules },
	{ "POST", "/v1/modules", TD_SCOPE_WRITE, module_parameters, &module_body, post_module,
	  .admits_uploaders = true },
	// Those who upload ask this, and may have no other scope.
	{ "POST", "/v1/modules/missing", TD_SCOPE_WRITE, .body = &td_json_body, post_missing,
	  .admits_uploaders = true },
	{ "DELETE", "/v1/modules/{buildId}", TD_SCOPE_WRITE, .handler = delete_module },
	{ "GET", "/buildid/{buildId}/executable", TD_SCOPE_READ, .handler = get_executable },
	{ "GET", "/buildid/{buildId}/debuginfo", TD_SCOPE_READ, .handler = get_debug_info },
	{ 0 },
};
