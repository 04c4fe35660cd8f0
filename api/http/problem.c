#include "api/http/problem.h"

#include <microhttpd.h>

#include "api/http/reply.h"

#define RETRY_AFTER_SECONDS 1

static const unsigned statuses[] = {
	[TD_BAD_ARGUMENT] = 400, [TD_UNAUTHORIZED] = 401, [TD_FORBIDDEN] = 403,
	[TD_NOT_FOUND] = 404,	 [TD_CONFLICT] = 409,	  [TD_TOO_LARGE] = 413,
	[TD_UNRECOGNISED] = 415, [TD_INVALID] = 422,	  [TD_NEEDS_CHOICE] = 422,
	[TD_UNAVAILABLE] = 503,	 [TD_NO_SPACE] = 507,	  [TD_NO_MEMORY] = 503,
	[TD_NO_PROGRAM] = 400,	 [TD_CANNOT_RUN] = 403,	  [TD_INTERNAL] = 500,
};

static struct td_error *reply(struct td_request *request, unsigned status, const char *code,
			      const char *detail, const struct td_fault *faults, size_t fault_count)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	struct td_json json = { &out };
	td_json_begin_object(&json, NULL);
	td_json_string(&json, "type", "about:blank");
	td_json_string(&json, "title", MHD_get_reason_phrase_for(status));
	td_json_u64(&json, "status", status);
	if (code)
		td_json_string(&json, "code", code);
	td_json_string(&json, "detail", detail);
	td_json_string(&json, "requestId", request->report.id);
	if (fault_count || status == 422) {
		td_json_begin_array(&json, "errors");
		for (size_t i = 0; i < fault_count; i++) {
			td_json_begin_object(&json, NULL);
			td_json_string(&json, "pointer", faults[i].pointer);
			td_json_string(&json, "detail", faults[i].detail);
			td_json_end_object(&json);
		}
		td_json_end_array(&json);
	}
	td_json_end_object(&json);
	TD_TRY(td_reply_written(request, status, "application/problem+json", &out));
	if (status == 503)
		TD_TRY(td_reply_header(request, "Retry-After", "%d", RETRY_AFTER_SECONDS));
	return NULL;
}

struct td_error *td_reply_problem(struct td_request *request, const struct td_error *problem)
{
	// Only where a client can do more than the status tells it.
	const char *code = problem->code == TD_NEEDS_CHOICE ? "choose-recording" : NULL;
	return reply(request, statuses[problem->code], code, problem->message, problem->faults,
		     problem->fault_count);
}

struct td_error *td_reply_refusal(struct td_request *request, unsigned status, const char *detail)
{
	return reply(request, status, NULL, detail, NULL, 0);
}

enum td_code td_status_code(unsigned status)
{
	for (size_t code = 0; code < TD_COUNT(statuses); code++)
		if (statuses[code] == status)
			return (enum td_code)code;
	// Proxies answer so while the daemon behind them is busy or restarting.
	return status == 429 || status == 502 || status == 504 ? TD_UNAVAILABLE : TD_INTERNAL;
}
