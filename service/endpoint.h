// How clients reach `tracedepot serve`: its socket, TLS, and who is let in.
#pragma once

#include "api/access/guard.h"
#include "api/http/listener.h"
#include "api/http/tls.h"
#include "service/options.h"

// Start with `listener.fd` at -1.
struct td_endpoint {
	struct td_guard guard;
	struct td_tls tls;
	struct td_listener listener;
};

// Binds nothing until all else is in order. Deinitialise `ret` even on failure.
TD_MUST_USE struct td_error *td_endpoint_open(const struct td_arguments *arguments,
					      struct td_endpoint *ret);
void td_endpoint_deinit(struct td_endpoint *endpoint);
