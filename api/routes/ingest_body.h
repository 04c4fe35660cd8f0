// Request bodies that stream to the store. The request's `body` is then a struct td_ingest.
#pragma once

#include "api/http/request.h"
#include "store/ingest/ingest.h"

// The three parts of a struct td_body_reader. The route's own `begin` calls the first.
TD_MUST_USE struct td_error *td_ingest_body_begin(struct td_request *request,
						  const struct td_ingest_options *options);
TD_MUST_USE struct td_error *td_ingest_body_write(struct td_request *request, const void *data,
						  size_t size);
void td_ingest_body_release(void *body);
