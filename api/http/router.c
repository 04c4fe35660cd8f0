#include "api/http/router.h"

#include "api/http/problem.h"
#include "api/http/reply.h"
#include "base/text.h"
#include "store/store.h"

static const struct td_route *const tables[] = {
	td_service_routes,    td_upload_routes,	  td_trace_routes,     td_failure_routes,
	td_baseline_routes,   td_download_routes, td_module_routes,    td_question_routes,
	td_collection_routes, td_access_routes,	  td_dashboard_routes, td_client_routes,
};

// Of the segment after the slash at `path`, with that slash.
static size_t segment_length(const char *path)
{
	return 1 + strcspn(path + 1, "/");
}

// Of the part of `path` that the next segment of `pattern` stands for.
static size_t matched_length(const char *pattern, const char *path)
{
	return td_text_equal(pattern, "/{path}") ? strlen(path) : segment_length(path);
}

// Paths are split before they are decoded, so that %2F is no separator.
static bool path_matches(const char *pattern, const char *path)
{
	while (*pattern && *path == '/') {
		size_t wanted = segment_length(pattern), given = matched_length(pattern, path);
		if (pattern[1] == '{' ? given == 1 :
					wanted != given || memcmp(pattern, path, given) != 0)
			return false;
		pattern += wanted;
		path += given;
	}
	return !*pattern && (!*path || strcmp(path, "/") == 0);
}

static struct td_error *capture_segments(const char *pattern, const char *path,
					 struct json_object *segments)
{
	for (size_t given; *pattern; pattern += segment_length(pattern), path += given) {
		given = matched_length(pattern, path);
		if (pattern[1] != '{')
			continue;
		TD_AUTO_FREE char *name = NULL;
		TD_AUTO_FREE char *value = NULL;
		TD_TRY_ALLOC(name, strndup(pattern + 2, strcspn(pattern + 2, "}")));
		TD_TRY(td_error_wrap(td_percent_decode(path + 1, given - 1, &value),
				     "{%s} in the path", name));
		TD_TRY(td_args_set(segments, name, json_object_new_string(value)));
	}
	return NULL;
}

static struct td_error *refuse_method(struct td_request *request, const char *method,
				      const char *allowed)
{
	TD_AUTO_FREE char *detail = NULL;
	TD_TRY_ALLOC(detail, td_format("%.20s is not allowed here: use %s", method, allowed));
	TD_TRY(td_reply_refusal(request, 405, detail));
	return td_reply_header(request, "Allow", "%s", allowed);
}

struct td_error *td_router_match(struct td_request *request, const char *method, const char *path)
{
	const char *wanted = strcmp(method, "HEAD") == 0 ? "GET" : method;
	bool only_indexes = td_store_role(request->store) == TD_ROLE_INDEXER;
	TD_AUTO_WRITER struct td_writer allowed = { 0 };
	for (size_t i = 0; i < TD_COUNT(tables); i++) {
		for (const struct td_route *route = tables[i]; route->path; route++) {
			if (!path_matches(route->path, path) ||
			    (only_indexes && !route->is_monitoring))
				continue;
			if (strcmp(route->method, wanted) == 0) {
				request->route = route;
				TD_TRY_ALLOC(request->segments, json_object_new_object());
				return capture_segments(route->path, path, request->segments);
			}
			td_write_text(&allowed, allowed.size ? ", " : "");
			td_write_text(&allowed, route->method);
			td_write_text(&allowed, strcmp(route->method, "GET") == 0 ? ", HEAD" : "");
		}
	}
	TD_TRY(td_writer_finish(&allowed));
	if (allowed.size)
		return refuse_method(request, method, allowed.data);
	if (only_indexes)
		return td_error_new(
			TD_NOT_FOUND,
			"this daemon runs with --role indexer, and serves only /healthz, /readyz and /metrics: ask one with the role api or all");
	return td_error_new(TD_NOT_FOUND, "there is no route %.200s: /openapi.yaml lists them all",
			    path);
}

void td_router_describe(struct td_writer *out)
{
	for (size_t i = 0; i < TD_COUNT(tables); i++) {
		for (const struct td_route *route = tables[i]; route->path; route++) {
			struct td_json json = { out };
			td_json_begin_object(&json, NULL);
			td_json_string(&json, "method", route->method);
			td_json_string(&json, "path", route->path);
			td_json_string(&json, "scope", td_scope_name(route->scope));
			td_parameters_describe(route->parameters, &json, "parameters");
			td_json_end_object(&json);
		}
	}
}
