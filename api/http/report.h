// What each request leaves behind: a line in the log, and its share of the metrics.
#pragma once

#include <stdbool.h>

#include "base/writer.h"

struct td_request;

#define TD_REQUEST_ID_HEADER "X-Request-Id"
#define TD_MAX_REQUEST_ID_BYTES 128

struct td_report {
	char id[TD_MAX_REQUEST_ID_BYTES + 1];
	char method[16], path[256]; // cut if they are longer
	uint64_t began_us;
	uint64_t received_bytes, reply_bytes; // of the bodies
};

// Gives the request its id: the client's if that is fit for a log, or else a new one.
void td_report_begin(struct td_request *request, const char *method, const char *path);

// `failure` may be NULL. `replied` tells whether the whole reply went out.
void td_report_end(const struct td_request *request, const struct td_error *failure, bool replied);

// For all requests since the process began. Thread-safe.
void td_report_write_metrics(struct td_writer *out);
