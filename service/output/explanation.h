// An explanation in about 30 lines: what failed, the first suspects, and what they rest on.
#pragma once

#include <stdio.h>

#include "service/client/client.h"

// `explanation` is the reply of /explanation about the trace `id`. Values may be secrets, so they
// are only for one who has asked, and never for a job's log.
TD_MUST_USE struct td_error *td_explanation_print(struct json_object *explanation,
						  const struct td_client *client, const char *id,
						  bool shows_values, FILE *out);
