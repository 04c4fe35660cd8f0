// From a method and a path to a route.
#pragma once

#include "api/http/request.h"

// Sets the request's `route` and `segments`. `path` is still percent-encoded. Fails with
// TD_NOT_FOUND for an unknown path. For a wrong method it makes a 405 reply and sets no route.
TD_MUST_USE struct td_error *td_router_match(struct td_request *request, const char *method,
					     const char *path);

// Writes one JSON object a line: each route's method, path, scope and parameters.
void td_router_describe(struct td_writer *out);
