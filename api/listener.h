// The daemon's listening socket.
#pragma once

#include "base/error.h"

struct td_listener {
	int fd;
	char url[96]; // "http://127.0.0.1:8734", with the port that was really bound
};

// `address` is HOST:PORT, [IPV6]:PORT, or a port alone for 127.0.0.1. Port 0 picks a free one.
// The caller closes the descriptor.
TD_MUST_USE struct td_error *td_listener_open(const char *address, struct td_listener *ret);
