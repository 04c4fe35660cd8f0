#include "api/access/cors.h"

#include "api/http/reply.h"
#include "base/text.h"

#define PREFLIGHT_SECONDS 600

const char *td_cors_origin(const struct td_cors *cors, const struct td_request *request)
{
	const char *origin = td_request_header(request, "Origin");
	return origin && td_names_find(&cors->origins, origin) != TD_NONE ? origin : NULL;
}

bool td_cors_is_preflight(const struct td_request *request, const char *method)
{
	return td_text_equal(method, "OPTIONS") &&
	       td_request_header(request, "Access-Control-Request-Method");
}

// The same for every path, so that the page gets to see a 404 or a 405.
struct td_error *td_cors_reply_preflight(struct td_request *request)
{
	TD_TRY(td_reply_bytes(request, 204, NULL, "", 0));
	TD_TRY(td_reply_header(request, "Access-Control-Allow-Methods",
			       "GET, HEAD, POST, PUT, PATCH, DELETE"));
	// The star stands for every header but that one.
	TD_TRY(td_reply_header(request, "Access-Control-Allow-Headers", "Authorization, *"));
	return td_reply_header(request, "Access-Control-Max-Age", "%d", PREFLIGHT_SECONDS);
}

struct td_error *td_cors_finish_reply(const struct td_cors *cors, struct td_request *request)
{
	if (cors->origins.list.count)
		TD_TRY(td_reply_header(request, "Vary", "Origin"));
	const char *origin = td_cors_origin(cors, request);
	if (!origin)
		return NULL;
	TD_TRY(td_reply_header(request, "Access-Control-Allow-Origin", "%s", origin));
	return td_reply_header(request, "Access-Control-Expose-Headers", "*");
}
