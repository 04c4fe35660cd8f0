// Lets the pages of listed sites call the API.
#pragma once

#include <stdbool.h>

#include "base/names.h"

struct td_request;

// All zeroes lists none.
struct td_cors {
	struct td_names origins; // as browsers spell them
};

// The request's Origin if it is listed, or NULL.
const char *td_cors_origin(const struct td_cors *cors, const struct td_request *request);

bool td_cors_is_preflight(const struct td_request *request, const char *method);
TD_MUST_USE struct td_error *td_cors_reply_preflight(struct td_request *request);

// Adds the headers without which a browser keeps the reply from the page.
TD_MUST_USE struct td_error *td_cors_finish_reply(const struct td_cors *cors,
						  struct td_request *request);
