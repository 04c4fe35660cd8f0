#include "api/routes/ingest_body.h"

struct td_error *td_ingest_body_begin(struct td_request *request,
				      const struct td_ingest_options *options)
{
	struct td_ingest *ingest = NULL;
	TD_TRY(td_ingest_begin(request->store, options, &ingest));
	request->body = ingest;
	return NULL;
}

struct td_error *td_ingest_body_write(struct td_request *request, const void *data, size_t size)
{
	return td_ingest_write(request->body, data, size);
}

void td_ingest_body_release(void *body)
{
	td_ingest_free(body);
}
