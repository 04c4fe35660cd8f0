// From what people write for a server to its URL.
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define TD_DEFAULT_ADDRESS "127.0.0.1:8734"
#define TD_TRACES_PATH "/v1/traces"

struct td_server_url {
	char *text; // without credentials or a trailing slash
	bool is_loopback;
};

// `text` may be a local port alone, may have a path prefix, and may lack its scheme: that is then
// http on loopback, and https elsewhere. The caller frees `server->text`, even after an error.
TD_MUST_USE struct td_error *td_server_url_read(const char *text, struct td_server_url *server);
