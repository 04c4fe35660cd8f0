#include "api/http/clients.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/tcp.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/log.h"

#define TICK_MS 250
#define SPARE_CONNECTIONS 256U
// Past so many spare connections, a new one takes the place of the oldest. It may be a health
// check.
#define CROWDED_CONNECTIONS (SPARE_CONNECTIONS / 2)
// A connection past the limit needs only the time to be refused.
#define SPARE_ALLOWANCE_MS 2000
// Larger settings mean "no limit", and would overflow.
#define MAX_SETTING (UINT64_C(1) << 31)

struct client {
	struct td_clients *clients;
	int fd;
	atomic_bool busy;
	// Under the lock.
	LIST_ENTRY(client) link;
	bool admitted, cut_off;
	uint64_t allowance_ms, moved_bytes;
};

struct td_clients {
	struct td_client_limits limits;
	pthread_t watcher;
	pthread_mutex_t lock; // guards what follows
	pthread_cond_t closed;
	bool closing;
	LIST_HEAD(, client) list;
	uint64_t admitted;
};

struct td_client_limits td_client_defaults(void)
{
	return (struct td_client_limits){ .max_connections = 1024,
					  .timeout_ms = 120000,
					  .min_rate = 1024 };
}

// The kernel's counts cover what no callback sees: headers, TLS handshakes and sendfile().
static uint64_t count_moved_bytes(int fd)
{
	struct tcp_info info = { 0 };
	getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) });
	return info.tcpi_bytes_received + info.tcpi_bytes_acked;
}

// Needs the lock.
static void cut_off(struct client *client)
{
	client->cut_off = true;
	shutdown(client->fd, SHUT_RDWR);
}

static void charge(struct client *client)
{
	const struct td_client_limits *limits = &client->clients->limits;
	uint64_t moved = count_moved_bytes(client->fd);
	// It has sent nothing, or the kernel does not count. The library's idle timeout remains.
	if (!moved && client->admitted)
		return;
	uint64_t earned_ms = (moved - client->moved_bytes) * 1000 / limits->min_rate;
	client->moved_bytes = moved;
	uint64_t left_ms = client->allowance_ms + earned_ms;
	if (left_ms >= TICK_MS) {
		client->allowance_ms = TD_MIN(left_ms - TICK_MS, limits->timeout_ms);
		return;
	}
	cut_off(client);
	if (client->admitted && earned_ms)
		td_log(TD_LOG_WARNING, "slow client cut off",
		       td_log_text("limit", "--min-client-rate"));
}

static void *watch(void *context)
{
	struct td_clients *clients = context;
	pthread_mutex_lock(&clients->lock);
	while (!clients->closing) {
		struct timespec until = td_deadline_in(TICK_MS);
		if (!pthread_cond_clockwait(&clients->closed, &clients->lock, CLOCK_MONOTONIC,
					    &until))
			continue;
		for (struct client *client = LIST_FIRST(&clients->list); client;
		     client = LIST_NEXT(client, link))
			if (!client->busy && !client->cut_off)
				charge(client);
	}
	pthread_mutex_unlock(&clients->lock);
	return NULL;
}

struct td_error *td_clients_open(const struct td_client_limits *limits, struct td_clients **ret)
{
	TD_AUTO_FREE struct td_clients *clients = NULL;
	TD_TRY_ALLOC(clients, malloc(sizeof(*clients)));
	*clients = (struct td_clients){ .limits = *limits,
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.closed = PTHREAD_COND_INITIALIZER };
	clients->limits.timeout_ms = TD_MIN(limits->timeout_ms, MAX_SETTING);
	errno = pthread_create(&clients->watcher, NULL, watch, clients);
	if (errno)
		return td_error_os("cannot start a thread to watch clients");
	*ret = TD_TAKE(clients);
	return NULL;
}

void td_clients_close(struct td_clients *clients)
{
	pthread_mutex_lock(&clients->lock);
	clients->closing = true;
	pthread_cond_signal(&clients->closed);
	pthread_mutex_unlock(&clients->lock);
	pthread_join(clients->watcher, NULL);
	free(clients);
}

unsigned td_clients_capacity(const struct td_clients *clients)
{
	return (unsigned)TD_MIN(clients->limits.max_connections, MAX_SETTING) + SPARE_CONNECTIONS;
}

static void set_idle_timeout(const struct td_clients *clients, struct MHD_Connection *connection,
			     bool busy)
{
	unsigned seconds = (unsigned)((clients->limits.timeout_ms + 999) / 1000);
	MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, busy ? 0U : seconds);
}

// Needs the lock.
static bool admit(struct client *client)
{
	struct td_clients *clients = client->clients;
	if (!client->admitted && clients->admitted < clients->limits.max_connections) {
		client->admitted = true;
		clients->admitted++;
	}
	client->allowance_ms = client->admitted ? clients->limits.timeout_ms : SPARE_ALLOWANCE_MS;
	return client->admitted;
}

// Needs the lock.
static void keep_room(struct td_clients *clients)
{
	unsigned spare = 0;
	for (struct client *client = LIST_FIRST(&clients->list); client;
	     client = LIST_NEXT(client, link))
		if (!client->admitted && !client->cut_off && ++spare > CROWDED_CONNECTIONS)
			cut_off(client);
}

void *td_clients_add(struct td_clients *clients, struct MHD_Connection *connection)
{
	set_idle_timeout(clients, connection, false);
	struct client *client = calloc(1, sizeof(*client));
	if (!client)
		return NULL;
	client->clients = clients;
	client->fd =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	pthread_mutex_lock(&clients->lock);
	LIST_INSERT_HEAD(&clients->list, client, link);
	if (!admit(client))
		keep_room(clients);
	pthread_mutex_unlock(&clients->lock);
	return client;
}

void td_clients_remove(void *socket_context)
{
	struct client *client = socket_context;
	if (!client)
		return;
	pthread_mutex_lock(&client->clients->lock);
	LIST_REMOVE(client, link);
	client->clients->admitted -= client->admitted;
	pthread_mutex_unlock(&client->clients->lock);
	free(client);
}

static struct client *client_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

struct td_error *td_connection_admit(struct MHD_Connection *connection)
{
	struct client *client = client_of(connection);
	if (!client)
		return td_error_no_memory();
	pthread_mutex_lock(&client->clients->lock);
	bool admitted = admit(client);
	pthread_mutex_unlock(&client->clients->lock);
	if (admitted)
		return NULL;
	return td_error_new(TD_UNAVAILABLE,
			    "the server has %" PRIu64
			    " connections, the limit that --max-connections sets; try again later",
			    client->clients->limits.max_connections);
}

void td_connection_set_busy(struct MHD_Connection *connection, bool busy)
{
	struct client *client = client_of(connection);
	if (!client)
		return;
	client->busy = busy;
	set_idle_timeout(client->clients, connection, busy);
}
