// A reply in the middle of a request's body, when libmicrohttpd takes none.
#pragma once

#include <stdbool.h>

#include "api/http/request.h"

// Writes the request's reply, made by td_reply_written(), straight to the connection. The library
// must send nothing after it. False if nothing was sent, as for a reply so long that it could
// block.
bool td_early_reply_send(const struct td_request *request);
