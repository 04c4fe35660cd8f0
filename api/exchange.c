#include "api/exchange.h"

#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>

#include "api/access/access.h"
#include "api/http/early_reply.h"
#include "api/http/problem.h"
#include "base/number.h"

// A client that goes on sending for so long after its request failed is dropped.
#define MAX_DISCARD_SECONDS 600
#define MAX_LINGER_SECONDS 30
#define LINGER_IDLE_MS 2000

struct td_http_exchange {
	struct td_request request;
	const struct td_guard *guard;
	struct td_error *failure; // the first one; it becomes the reply
	time_t failed_at;	  // in mid-body, when the reply was prepared; or 0
	bool body_is_unread;
	bool replied_early;
};

static time_t seconds_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec;
}

struct td_http_exchange *td_http_exchange_new(const struct td_services *services,
					      struct MHD_Connection *connection)
{
	struct td_http_exchange *exchange = calloc(1, sizeof(*exchange));
	if (exchange)
		*exchange = (struct td_http_exchange){ .request = { .store = services->store,
								    .collections =
									    services->collections,
								    .connection = connection },
						       .guard = services->guard };
	return exchange;
}

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
				     const char *value)
{
	(void)kind;
	struct td_http_exchange *exchange = context;
	struct td_request *request = &exchange->request;
	exchange->failure =
		td_parameter_add(request->route->parameters, name, value, request->args);
	return exchange->failure ? MHD_NO : MHD_YES;
}

static uint64_t declared_bytes(const struct td_request *request)
{
	const char *text = td_request_header(request, "Content-Length");
	uint64_t bytes = 0;
	return text && td_parse_u64(text, 10, &bytes) ? bytes : 0;
}

static struct td_error *check_request(struct td_http_exchange *exchange, const char *method,
				      const char *path)
{
	struct td_request *request = &exchange->request;
	TD_TRY(td_access_admit(exchange->guard, request, method, path));
	if (!request->route)
		return NULL;
	TD_TRY_ALLOC(request->args, json_object_new_object());
	MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
				  exchange);
	TD_TRY(TD_TAKE(exchange->failure));
	return request->route->body ?
		       request->route->body->begin(request, declared_bytes(request)) :
		       NULL;
}

static void release_body(struct td_request *request)
{
	if (request->body)
		request->route->body->release(TD_TAKE(request->body));
}

static bool is_answered(const struct td_http_exchange *exchange)
{
	return exchange->failure || exchange->request.response;
}

static bool prepare_reply(struct td_http_exchange *exchange)
{
	struct td_request *request = &exchange->request;
	release_body(request);
	if (exchange->failure) {
		TD_CLEANUP(td_error_freep)
		struct td_error *unsent = td_reply_problem(request, exchange->failure);
		if (unsent)
			return false;
	}
	if (MHD_add_response_header(request->response, TD_REQUEST_ID_HEADER, request->report.id) !=
	    MHD_YES)
		return false;
	TD_CLEANUP(td_error_freep)
	struct td_error *unfinished = td_access_finish_reply(exchange->guard, request);
	return !unfinished;
}

static bool queue_reply(const struct td_request *request)
{
	return MHD_queue_response(request->connection, request->status, request->response) ==
	       MHD_YES;
}

bool td_http_exchange_begin(struct td_http_exchange *exchange, const char *method, const char *path,
			    struct td_error *refusal)
{
	struct td_request *request = &exchange->request;
	td_report_begin(request, method, path);
	exchange->failure = refusal ?: check_request(exchange, method, path);
	// A reply at this point ends keep-alive, so it is worth it only to spare the client a body.
	exchange->body_is_unread =
		is_answered(exchange) &&
		(declared_bytes(request) || td_request_header(request, "Transfer-Encoding"));
	return !exchange->body_is_unread || (prepare_reply(exchange) && queue_reply(request));
}

bool td_http_exchange_write(struct td_http_exchange *exchange, const void *data, size_t size)
{
	struct td_request *request = &exchange->request;
	request->report.received_bytes += size;
	if (is_answered(exchange))
		return seconds_now() - exchange->failed_at < MAX_DISCARD_SECONDS;
	if (request->route->body)
		exchange->failure = request->route->body->write(request, data, size);
	if (!exchange->failure)
		return true;
	exchange->failed_at = seconds_now();
	if (!prepare_reply(exchange))
		return false;
	exchange->replied_early = td_early_reply_send(request);
	return true;
}

bool td_http_exchange_finish(struct td_http_exchange *exchange)
{
	if (exchange->failed_at)
		return !exchange->replied_early && queue_reply(&exchange->request);
	if (!is_answered(exchange))
		exchange->failure = exchange->request.route->handler(&exchange->request);
	return prepare_reply(exchange) && queue_reply(&exchange->request);
}

// Closing a socket with unread data resets the connection. A client that sends its whole body
// before it reads would get that in place of the reply.
static void linger(int socket_fd)
{
	shutdown(socket_fd, SHUT_WR);
	time_t deadline = seconds_now() + MAX_LINGER_SECONDS;
	struct pollfd readable = { socket_fd, POLLIN };
	char discarded[64 << 10];
	while (seconds_now() < deadline && poll(&readable, 1, LINGER_IDLE_MS) > 0 &&
	       recv(socket_fd, discarded, sizeof(discarded), 0) > 0)
		continue;
}

void td_http_exchange_free(struct td_http_exchange *exchange, bool replied)
{
	struct td_request *request = &exchange->request;
	release_body(request);
	td_report_end(request, exchange->failure, replied || exchange->replied_early);
	if (replied && exchange->body_is_unread)
		linger(td_request_socket(request));
	if (request->response)
		MHD_destroy_response(request->response);
	json_object_put(request->segments);
	json_object_put(request->args);
	td_error_free(exchange->failure);
	free(exchange);
}
