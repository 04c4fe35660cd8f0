// An HTTP client for the daemon's API, on libcurl. Not thread-safe.
#pragma once

#include <stdatomic.h>

#include "base/json_get.h"
#include "base/writer.h"
#include "service/client/server_url.h"

struct td_client;

// `server` is as for td_server_url_read(). `named_by` is a literal that tells the user how to name
// another. `token` may be NULL. Proxies come from the environment, but none is used for loopback.
TD_MUST_USE struct td_error *td_client_new(const char *server, const char *named_by,
					   const char *token, struct td_client **ret);
void td_client_free(struct td_client *client);
TD_DEFINE_CLEANUP(struct td_client, td_client_free)

// Trusts the certificates in a PEM file. Does nothing for NULL.
TD_MUST_USE struct td_error *td_client_trust(struct td_client *client, const char *path);

// The server's URL, without credentials or a trailing slash.
const char *td_client_url(const struct td_client *client);

// For a caller that must not hang. An attempt fails once no byte has moved for `stall_ms`. While
// *cancelled is set, as by a signal handler, calls fail and are not retried.
void td_client_set_patience(struct td_client *client, uint64_t stall_ms,
			    const atomic_bool *cancelled);

// Calls fail, and are not retried, from that time of td_monotonic_ms() on. 0 is never.
void td_client_set_deadline(struct td_client *client, uint64_t monotonic_ms);

// A request body of any length.
struct td_body {
	// Runs on a thread of its own, afresh for each attempt. If it fails, the request is broken
	// off and the call fails with its error. The client finishes `out`.
	struct td_error *(*write)(void *context, struct td_writer *out);
	void *context;
};

struct td_call {
	const char *target;	    // the path and the query, encoded
	const struct td_body *body; // POST it; NULL for GET
	// Further attempts after a TD_UNAVAILABLE, with growing pauses, each announced on standard
	// error. A POST that may be retried carries one Idempotency-Key throughout.
	unsigned retries;
	const char *method; // in place of GET or POST, or NULL
};

// Writes the body of a successful reply to `out`, and finishes it. A problem reply becomes the
// error that it describes, faults included; its text is the server's, and not yet printable.
// A server that cannot be reached is TD_UNAVAILABLE.
TD_MUST_USE struct td_error *td_client_call(struct td_client *client, const struct td_call *call,
					    struct td_writer *out);

// The same, for a reply that is a JSON object. The caller puts it.
TD_MUST_USE struct td_error *td_client_json(struct td_client *client, const struct td_call *call,
					    struct json_object **ret);

// The error for a reply that held `what` in place of what was asked for.
TD_RETURNS_ERROR struct td_error *td_client_not_tracedepot(const struct td_client *client,
							   enum td_code code, const char *what);

// Appends one parameter to a target in a writer without a sink. Does nothing for a NULL value.
void td_target_add(struct td_writer *target, const char *name, const char *value);
// Appends text, percent-encoded.
void td_target_escape(struct td_writer *target, const char *text);
