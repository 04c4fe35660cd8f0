#include "api/server.h"

#include <microhttpd.h>
#include <pthread.h>
#include <sys/socket.h>

#include "api/exchange.h"
#include "api/http/tls.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

// For a request's headers, and then for the pieces of its body.
#define CONNECTION_BUFFER_BYTES ((size_t)256 << 10)

struct td_server {
	struct td_services services;
	struct td_clients *clients;
	struct MHD_Daemon *daemon;
	int listen_fd;

	pthread_mutex_t lock; // guards what follows
	pthread_cond_t request_ended;
	size_t requests;
	bool draining;
};

// Counts a request in. Returns why it must be refused, or NULL.
static struct td_error *admit(struct td_server *server, struct MHD_Connection *connection,
			      const char *path)
{
	pthread_mutex_lock(&server->lock);
	server->requests++;
	bool draining = server->draining;
	pthread_mutex_unlock(&server->lock);
	if (draining)
		return td_error_new(TD_UNAVAILABLE, "the server is shutting down: try again");
	TD_CLEANUP(td_error_freep) struct td_error *full = td_connection_admit(connection);
	// A daemon that is full is alive, and must not be restarted.
	return td_text_equal(path, "/healthz") ? NULL : TD_TAKE(full);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *data, size_t *size, void **state)
{
	(void)version;
	struct td_server *server = context;
	td_connection_set_busy(connection, true);
	bool alive;
	if (!*state) {
		*state = td_http_exchange_new(&server->services, connection);
		alive = *state && td_http_exchange_begin(*state, method, path,
							 admit(server, connection, path));
	} else if (*size) {
		alive = td_http_exchange_write(*state, data, *size);
		*size = 0;
	} else {
		alive = td_http_exchange_finish(*state);
	}
	td_connection_set_busy(connection, false);
	return alive ? MHD_YES : MHD_NO;
}

static void on_request_ended(void *context, struct MHD_Connection *connection, void **state,
			     enum MHD_RequestTerminationCode cause)
{
	(void)connection;
	struct td_server *server = context;
	if (!*state)
		return;
	td_http_exchange_free(TD_TAKE(*state), cause == MHD_REQUEST_TERMINATED_COMPLETED_OK);
	pthread_mutex_lock(&server->lock);
	server->requests--;
	pthread_cond_signal(&server->request_ended);
	pthread_mutex_unlock(&server->lock);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode event)
{
	if (event == MHD_CONNECTION_NOTIFY_STARTED)
		*state = td_clients_add(context, connection);
	else
		td_clients_remove(TD_TAKE(*state));
}

// The router decodes each part itself, after splitting.
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text)
{
	(void)context, (void)connection;
	return strlen(text);
}

struct td_error *td_server_start(const struct td_services *services, int listen_fd,
				 struct td_server **ret)
{
	TD_AUTO_CLOSE int fd = listen_fd;
	TD_AUTO_FREE struct td_server *server = NULL;
	TD_TRY_ALLOC(server, malloc(sizeof(*server)));
	*server = (struct td_server){ .services = *services,
				      .listen_fd = fd,
				      .lock = PTHREAD_MUTEX_INITIALIZER,
				      .request_ended = PTHREAD_COND_INITIALIZER };
	const struct td_tls *tls = services->tls;
	struct MHD_OptionItem tls_options[] = {
		{ tls->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, tls->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, tls->certificates },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END },
	};
	TD_CLEANUP(td_clients_closep) struct td_clients *clients = NULL;
	TD_TRY(td_clients_open(services->client_limits, &clients));
	// clang-format off
	server->daemon = MHD_start_daemon(
		(tls->key ? MHD_USE_TLS : 0U) |
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0,
		NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_NOTIFY_COMPLETED, on_request_ended, server,
		MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
		MHD_OPTION_CONNECTION_LIMIT, td_clients_capacity(clients),
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, clients,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER_BYTES,
		MHD_OPTION_ARRAY, tls_options,
		MHD_OPTION_END);
	// clang-format on
	if (!server->daemon && tls->key)
		return td_error_new(
			TD_INVALID,
			"cannot start the HTTPS server: check that every certificate in --tls-cert is whole, and that GnuTLS supports the key's type");
	if (!server->daemon)
		return td_error_os("cannot start the HTTP server");
	td_take_fd(&fd);
	server->clients = TD_TAKE(clients);
	*ret = TD_TAKE(server);
	return NULL;
}

void td_server_drain(struct td_server *server, unsigned timeout_ms)
{
	// The socket must stay open until the library has stopped, but it need not queue callers.
	MHD_quiesce_daemon(server->daemon);
	shutdown(server->listen_fd, SHUT_RDWR);

	struct timespec deadline = td_deadline_in(timeout_ms);
	pthread_mutex_lock(&server->lock);
	server->draining = true;
	while (server->requests && pthread_cond_clockwait(&server->request_ended, &server->lock,
							  CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	pthread_mutex_unlock(&server->lock);
}

void td_server_stop(struct td_server *server)
{
	td_server_drain(server, 0);
	MHD_stop_daemon(server->daemon);
	td_clients_close(server->clients);
	td_closep(&server->listen_fd);
	free(server);
}
