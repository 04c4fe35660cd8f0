// Who may make a request.
#pragma once

#include "api/access/guard.h"
#include "api/http/request.h"

// Sets the request's `identity`, and routes it if the guard and its token let it in. Like
// td_router_match(), it may make a reply and set no route.
TD_MUST_USE struct td_error *td_access_admit(const struct td_guard *guard,
					     struct td_request *request, const char *method,
					     const char *path);

bool td_access_allows(const struct td_request *request, enum td_scope scope);

// For a handler that needs more than its route's scope. Fails with TD_FORBIDDEN.
TD_MUST_USE struct td_error *td_access_require(struct td_request *request, enum td_scope scope,
					       const char *remedy);

// The same, but passes if the token has the scope `upload` and sent that trace.
TD_MUST_USE struct td_error *td_access_require_for_trace(struct td_request *request,
							 enum td_scope scope, const char *trace_id);

struct td_uploader td_access_uploader(const struct td_request *request);

// Adds the headers that the reply needs for its token and its origin, whatever made it.
TD_MUST_USE struct td_error *td_access_finish_reply(const struct td_guard *guard,
						    struct td_request *request);
