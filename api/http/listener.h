// The daemon's listening socket.
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "base/error.h"

struct td_listener {
	const char *address; // borrowed
	struct sockaddr_storage resolved;
	socklen_t resolved_size;
	int fd;
	char url[96]; // "http://127.0.0.1:8734", with the port that was really bound
};

// `address` is HOST:PORT, [IPV6]:PORT, or a port alone for 127.0.0.1. Port 0 picks a free one.
TD_MUST_USE struct td_error *td_listener_resolve(const char *address, struct td_listener *ret);
bool td_listener_is_loopback(const struct td_listener *listener);

// Binds what was resolved. The caller closes the descriptor.
TD_MUST_USE struct td_error *td_listener_open(struct td_listener *listener, const char *scheme);
