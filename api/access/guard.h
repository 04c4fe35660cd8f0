// Keeps other sites' pages away from the daemon.
//
// A browser lets any page send a request to any address, and names the page in Origin. A page can
// also point its own site's name at our address (DNS rebinding); then only Host gives it away.
#pragma once

#include "api/access/cors.h"

struct td_authority {
	char name[256]; // in lower case, without a final dot; an IPv6 address keeps its brackets
	unsigned port;	// 0 for none, 80 or 443
};

// Threads may share one once it is set up. All zeroes allows addresses and localhost.
struct td_guard {
	struct td_authority listening;
	TD_VEC(struct td_authority) allowed;
	struct td_cors cors;
	bool is_public; // it listens beyond loopback, so it needs a token even if there are none
};

// The name in the address that the daemon listens on is its own.
void td_guard_listen_on(struct td_guard *guard, const char *address);

// `host` is NAME or NAME:PORT, as in the URL by which people reach the daemon.
TD_MUST_USE struct td_error *td_guard_allow(struct td_guard *guard, const char *host);

// `origin` is SCHEME://NAME or SCHEME://NAME:PORT.
TD_MUST_USE struct td_error *td_guard_allow_origin(struct td_guard *guard, const char *origin);

// These take headers, each NULL if absent, and fail with TD_FORBIDDEN.
TD_MUST_USE struct td_error *td_guard_check_host(const struct td_guard *guard, const char *host);
TD_MUST_USE struct td_error *td_guard_check_origin(const struct td_guard *guard, const char *host,
						   const char *origin);

void td_guard_deinit(struct td_guard *guard);
