// The life of one request, as libmicrohttpd's callbacks drive it.
//
// The library takes a reply only at the first call, or after the whole body. A refusal that is
// known from the headers goes out at once; one that comes in mid-body goes around the library
// (early_reply.h), and the rest is discarded for the sake of clients that send it all before they
// read.
#pragma once

#include <stdbool.h>

#include "api/http/request.h"
#include "api/server.h"

struct td_http_exchange;

// NULL without memory.
struct td_http_exchange *td_http_exchange_new(const struct td_services *services,
					      struct MHD_Connection *connection);

// The three steps of a request. Each returns false if the connection must be dropped.
// `refusal`, if not NULL, is taken and becomes the reply.
bool td_http_exchange_begin(struct td_http_exchange *exchange, const char *method, const char *path,
			    struct td_error *refusal);
bool td_http_exchange_write(struct td_http_exchange *exchange, const void *data, size_t size);
bool td_http_exchange_finish(struct td_http_exchange *exchange);

// `replied` tells whether the whole reply went out.
void td_http_exchange_free(struct td_http_exchange *exchange, bool replied);
