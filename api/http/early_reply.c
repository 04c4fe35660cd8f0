#include "api/http/early_reply.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <sys/socket.h>

#include "base/writer.h"

// One TLS record, and less than a socket's smallest default buffer.
#define MAX_REPLY_BYTES (8 << 10)

static enum MHD_Result write_header(void *out, enum MHD_ValueKind kind, const char *name,
				    const char *value)
{
	(void)kind;
	td_writef(out, "%s: %s\r\n", name, value);
	return MHD_YES;
}

bool td_early_reply_send(const struct td_request *request)
{
	TD_AUTO_WRITER struct td_writer out = { 0 };
	td_writef(&out, "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: %zu\r\n",
		  request->status, MHD_get_reason_phrase_for(request->status),
		  request->written.size);
	MHD_get_response_headers(request->response, write_header, &out);
	td_write(&out, "\r\n", 2);
	td_write(&out, request->written.data, request->written.size);
	if (out.error || out.size > MAX_REPLY_BYTES)
		return false;

	const union MHD_ConnectionInfo *tls =
		MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
	if (!tls)
		return send(td_request_socket(request), out.data, out.size, MSG_NOSIGNAL) > 0;
	// Even after a failure, a part of the record may be on its way.
	gnutls_record_send(tls->tls_session, out.data, out.size);
	return true;
}
