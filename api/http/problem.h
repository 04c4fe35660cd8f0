// Errors as application/problem+json (RFC 9457).
#pragma once

#include "api/http/request.h"

// The one place where an error's code becomes an HTTP status.
TD_MUST_USE struct td_error *td_reply_problem(struct td_request *request,
					      const struct td_error *problem);

// For statuses that only HTTP knows, such as 405 and 416.
TD_MUST_USE struct td_error *td_reply_refusal(struct td_request *request, unsigned status,
					      const char *detail);

// The way back, for clients: the code for a failing status.
enum td_code td_status_code(unsigned status);
