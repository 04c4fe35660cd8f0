// Routes that take a bundle.
#include "api/access/access.h"
#include "api/http/reply.h"
#include "api/http/timestamp.h"
#include "api/routes/ingest_body.h"
#include "api/routes/tags.h"
#include "api/routes/trace_json.h"

static struct td_error *begin_trace(struct td_request *request, uint64_t declared_bytes)
{
	TD_AUTO_TAGS struct td_tag_list tags = { 0 };
	TD_TRY(td_tag_list_read(&tags, request->args, TD_TAGS_TO_SET));
	struct td_ingest_options options = {
		.kind = TD_INGEST_TRACE,
		.uploader = td_access_uploader(request),
		.declared_bytes = declared_bytes,
		.description = td_get_string(request->args, "description"),
		.name = td_get_string(request->args, "name"),
		.tags = tags.items,
		.tag_count = tags.count,
		.idempotency_key = td_request_header(request, "Idempotency-Key"),
		.pinned = td_get_bool(request->args, "pinned", false),
	};
	const char *expiry = td_get_string(request->args, "expiresAt");
	if (expiry && !td_parse_future(expiry, &options.expires_at_ms))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"parameter \"expiresAt\" must be a time to come, such as 2999-01-31T09:30:00Z, not \"%.80s\"",
			expiry);
	return td_ingest_body_begin(request, &options);
}

static struct td_error *post_trace(struct td_request *request)
{
	TD_AUTO_RECORD struct td_trace_record trace = { 0 };
	TD_TRY(td_ingest_finish_trace(request->body, &trace));
	// Other uploads may need its place while this one waits.
	td_ingest_free(TD_TAKE(request->body));
	return td_reply_new_trace(request, &trace);
}

static struct td_error *begin_validation(struct td_request *request, uint64_t declared_bytes)
{
	struct td_ingest_options options = {
		.kind = TD_INGEST_VALIDATION,
		.declared_bytes = declared_bytes,
		.description = td_get_string(request->args, "description"),
	};
	return td_ingest_body_begin(request, &options);
}

static struct td_error *post_validation(struct td_request *request)
{
	struct td_validation validation;
	TD_TRY(td_ingest_finish_validation(request->body, &validation));
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_bool(&json, "valid", true);
	td_json_string(&json, "mode", validation.mode);
	td_json_warnings(&json, "warnings", validation.warnings);
	td_json_end_object(&json);
	return td_reply_written(request, 200, TD_MEDIA_JSON, &out);
}

static const struct td_body_reader trace_body = { begin_trace, td_ingest_body_write,
						  td_ingest_body_release };
static const struct td_body_reader validation_body = { begin_validation, td_ingest_body_write,
						       td_ingest_body_release };

static const struct td_parameter trace_parameters[] = {
	{ "name", TD_STRING },
	{ "tag", TD_STRING, .repeated = true },
	{ "pinned", TD_BOOLEAN },
	{ "expiresAt", TD_STRING },
	{ "wait", TD_BOOLEAN },
	{ "description", TD_STRING },
	{ 0 },
};
static const struct td_parameter validation_parameters[] = { { "description", TD_STRING }, { 0 } };

const struct td_route td_upload_routes[] = {
	{ "POST", "/v1/traces", TD_SCOPE_WRITE, trace_parameters, &trace_body, post_trace,
	  .admits_uploaders = true },
	{ "POST", "/v1/validate", TD_SCOPE_WRITE, validation_parameters, &validation_body,
	  post_validation, .admits_uploaders = true },
	{ 0 },
};
