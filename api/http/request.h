// One HTTP request. It belongs to its connection's thread.
#pragma once

#include "api/http/report.h"
#include "api/http/route.h"
#include "base/file.h"

struct MHD_Connection;
struct MHD_Response;
struct td_collections;
struct td_store;

struct td_request {
	struct td_store *store;
	struct td_collections *collections;
	struct MHD_Connection *connection;
	struct td_identity identity; // its token's name may be logged
	const struct td_route *route;
	const char *lacked_scope;     // if its token was refused for that
	struct json_object *segments; // the path's placeholders, decoded
	struct json_object *args;     // the checked query parameters that were given
	void *body;		      // the state of the route's body reader
	struct td_report report;

	// The reply, once there is one.
	unsigned status;
	struct MHD_Response *response;
	struct td_bytes written; // its body, if td_reply_written() made it
};

// The value of a placeholder in the route's path, or NULL if it has no such one.
const char *td_request_segment(const struct td_request *request, const char *name);

// NULL if absent.
const char *td_request_header(const struct td_request *request, const char *name);

// The connection's socket, to watch for the client leaving. Never read or write it in a handler.
int td_request_socket(const struct td_request *request);
