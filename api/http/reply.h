// Replies. A handler makes one; a later one, such as a problem, replaces it.
#pragma once

#include "api/http/request.h"

struct td_asset;
struct td_digest;
struct td_stored_file;
struct td_tagged_answer;

#define TD_MEDIA_JSON "application/json"
#define TD_MEDIA_BYTES "application/octet-stream"

// Copies the bytes. `type` is NULL if there are none.
TD_MUST_USE struct td_error *td_reply_bytes(struct td_request *request, unsigned status,
					    const char *type, const void *data, size_t size);

// Finishes a writer that has no sink, and takes its bytes.
TD_MUST_USE struct td_error *td_reply_written(struct td_request *request, unsigned status,
					      const char *type, struct td_writer *out);

// The same with an ETag, and with 304 if the request knows that.
TD_MUST_USE struct td_error *td_reply_tagged(struct td_request *request, const char *type,
					     const struct td_digest *tag, struct td_writer *out);

// Streams a worker's answer, which it takes even on failure. Without one, the reply is 304.
TD_MUST_USE struct td_error *td_reply_answer(struct td_request *request, const char *type,
					     const struct td_tagged_answer *tagged);

// Sends a blob, the part that a Range header asks for, or 304. Takes the descriptor even on
// failure.
TD_MUST_USE struct td_error *td_reply_file(struct td_request *request,
					   const struct td_stored_file *file);

// Sends a compiled-in file, or 304. Browsers ask each time, so that an upgrade shows at once.
TD_MUST_USE struct td_error *td_reply_asset(struct td_request *request, const char *type,
					    const struct td_asset *asset);

// Adds a header to the reply that was made. Never pass users' text.
TD_MUST_USE TD_PRINTF(3) struct td_error *td_reply_header(struct td_request *request,
							  const char *name, const char *format,
							  ...);

// Names the reply, for saving. Any text is safe: all but letters, digits and "._-" becomes '_'.
TD_MUST_USE TD_PRINTF(2) struct td_error *td_reply_file_name(struct td_request *request,
							     const char *format, ...);
