// The HTTP server: libmicrohttpd, with a thread for each connection.
#pragma once

#include "api/http/clients.h"
#include "base/error.h"

struct td_server;

// What requests work with. Each must outlive the server.
struct td_services {
	struct td_store *store;
	struct td_collections *collections;
	const struct td_guard *guard;
	const struct td_tls *tls;
	const struct td_client_limits *client_limits;
};

// Serves on a listening socket, which it takes even on failure.
TD_MUST_USE struct td_error *td_server_start(const struct td_services *services, int listen_fd,
					     struct td_server **ret);

// Refuses new connections and requests, and waits up to `timeout_ms` for those under way.
void td_server_drain(struct td_server *server, unsigned timeout_ms);

// Drops every connection, and waits for handlers to return.
void td_server_stop(struct td_server *server);
TD_DEFINE_CLEANUP(struct td_server, td_server_stop)
