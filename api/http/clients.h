// The open connections: how many are served, and whether each keeps up. Thread-safe.
//
// A client has an allowance of `timeout_ms`. Time that we spend waiting for it uses that up, and
// each `min_rate` bytes that it sends or takes earn a second back. With none left it is cut off.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct MHD_Connection;
struct td_clients;

struct td_client_limits {
	uint64_t max_connections;
	uint64_t timeout_ms;
	uint64_t min_rate; // bytes a second
};

struct td_client_limits td_client_defaults(void);

TD_MUST_USE struct td_error *td_clients_open(const struct td_client_limits *limits,
					     struct td_clients **ret);
// Every connection must have been removed.
void td_clients_close(struct td_clients *clients);
TD_DEFINE_CLEANUP(struct td_clients, td_clients_close)

// How many connections the library should accept: some more than are served, to be told why not.
unsigned td_clients_capacity(const struct td_clients *clients);

// Gives the connection's socket context, which is NULL without memory.
void *td_clients_add(struct td_clients *clients, struct MHD_Connection *connection);
// Call it before the socket is closed. Accepts NULL.
void td_clients_remove(void *socket_context);

// Call it when a request's headers are in. Fails if the connection is one too many.
TD_MUST_USE struct td_error *td_connection_admit(struct MHD_Connection *connection);

// The time that we take is not the client's. This stops its clocks, or starts them again.
void td_connection_set_busy(struct MHD_Connection *connection, bool busy);
