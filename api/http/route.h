// Routes are data. The router checks a request against its route before the handler sees it, and
// turns a handler's error into a problem reply.
#pragma once

#include "api/http/parameter.h"
#include "store/tokens.h"

struct td_request;

// Takes a request's body as it arrives. It keeps its state in td_request.body.
struct td_body_reader {
	// `declared_bytes` is the Content-Length, or 0.
	struct td_error *(*begin)(struct td_request *request, uint64_t declared_bytes);
	struct td_error *(*write)(struct td_request *request, const void *data, size_t size);
	// Runs if `begin` set a state, however the request ended.
	void (*release)(void *body);
};

// A table of these ends with a NULL path.
struct td_route {
	const char *method;  // a GET route answers HEAD too
	const char *path;    // "{name}" stands for one segment, "{path}" for all the rest
	enum td_scope scope; // what a token must allow
	const struct td_parameter *parameters; // or NULL
	const struct td_body_reader *body;     // NULL to ignore any body
	// Runs once the body is in, on the connection's own thread, so it may block. It makes a
	// reply (api/http/reply.h) or fails.
	struct td_error *(*handler)(struct td_request *request);
	const void *data; // for a handler that serves several routes
	// The scope `upload` will do too, if the path's {id} is absent or a trace that the token
	// sent. A trace in a parameter needs td_access_require_for_trace().
	bool admits_uploaders;
	bool is_monitoring; // a daemon that only indexes serves it too
};

extern const struct td_route td_service_routes[];
extern const struct td_route td_dashboard_routes[];
extern const struct td_route td_client_routes[];
extern const struct td_route td_access_routes[];
extern const struct td_route td_trace_routes[];
extern const struct td_route td_failure_routes[];
extern const struct td_route td_baseline_routes[];
extern const struct td_route td_upload_routes[];
extern const struct td_route td_download_routes[];
extern const struct td_route td_module_routes[];
extern struct td_route td_question_routes[]; // filled as the program starts
extern const struct td_route td_collection_routes[];
