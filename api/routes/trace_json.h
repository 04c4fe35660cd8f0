// A trace as the API shows it.
#pragma once

#include "api/http/request.h"
#include "store/model/record.h"

// How long `wait=true` holds a reply.
#define TD_MAX_WAIT_MS (UINT64_C(60) * 60 * 1000)

void td_json_trace(struct td_json *json, const char *key, const struct td_trace_record *trace);

TD_MUST_USE struct td_error *td_reply_trace(struct td_request *request, unsigned status,
					    const struct td_trace_record *trace);

// 201 with its Location. With `wait=true` it first waits for the index, and updates `trace`.
TD_MUST_USE struct td_error *td_reply_new_trace(struct td_request *request,
						struct td_trace_record *trace);
