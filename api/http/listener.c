#include "api/http/listener.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/number.h"

TD_DEFINE_CLEANUP(struct addrinfo, freeaddrinfo)

static struct td_error *resolve(const char *address, struct addrinfo **ret)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	size_t length = colon ? (size_t)(colon - address) : 0;
	bool bracketed = length > 2 && address[0] == '[' && address[length - 1] == ']';
	TD_AUTO_FREE char *host = NULL;
	TD_TRY_ALLOC(host, bracketed ? strndup(address + 1, length - 2) : strndup(address, length));

	uint64_t number;
	if (!td_parse_u64(port, 10, &number) || number > UINT16_MAX ||
	    (!bracketed && strchr(host, ':')))
		return td_error_new(
			TD_BAD_ARGUMENT,
			"cannot listen on '%s': give HOST:PORT, such as 127.0.0.1:8734 or [::1]:8734",
			address);
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	int cause = getaddrinfo(*host ? host : "127.0.0.1", port, &hints, ret);
	if (cause)
		return td_error_new(TD_BAD_ARGUMENT, "cannot listen on '%s': %s", address,
				    gai_strerror(cause));
	return NULL;
}

static struct td_error *write_url(int fd, const char *scheme, struct td_listener *listener)
{
	struct sockaddr_storage bound = { 0 };
	socklen_t size = sizeof(bound);
	char host[64], port[8];
	if (getsockname(fd, (struct sockaddr *)&bound, &size) < 0 ||
	    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return td_error_os("cannot read the listening address");
	snprintf(listener->url, sizeof(listener->url),
		 bound.ss_family == AF_INET6 ? "%s://[%s]:%s" : "%s://%s:%s", scheme, host, port);
	return NULL;
}

// A name such as localhost has both kinds of address, and more clients can reach this one.
static const struct addrinfo *prefer_ipv4(const struct addrinfo *found)
{
	for (const struct addrinfo *each = found; each; each = each->ai_next)
		if (each->ai_family == AF_INET)
			return each;
	return found;
}

struct td_error *td_listener_resolve(const char *address, struct td_listener *ret)
{
	TD_CLEANUP(freeaddrinfop) struct addrinfo *found = NULL;
	TD_TRY(resolve(address, &found));
	const struct addrinfo *chosen = prefer_ipv4(found);
	*ret = (struct td_listener){ address, .resolved_size = chosen->ai_addrlen, .fd = -1 };
	memcpy(&ret->resolved, chosen->ai_addr, chosen->ai_addrlen);
	return NULL;
}

bool td_listener_is_loopback(const struct td_listener *listener)
{
	if (listener->resolved.ss_family == AF_INET6) {
		struct sockaddr_in6 address;
		memcpy(&address, &listener->resolved, sizeof(address));
		return IN6_IS_ADDR_LOOPBACK(&address.sin6_addr);
	}
	struct sockaddr_in address;
	memcpy(&address, &listener->resolved, sizeof(address));
	return ntohl(address.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

struct td_error *td_listener_open(struct td_listener *listener, const char *scheme)
{
	const char *address = listener->address;
	TD_AUTO_CLOSE int fd =
		socket(listener->resolved.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&listener->resolved, listener->resolved_size) < 0 ||
	    listen(fd, SOMAXCONN) < 0) {
		if (errno == EADDRINUSE)
			return td_error_new(
				TD_CONFLICT,
				"%s is in use: stop what listens there, or pick another port with --listen",
				address);
		return td_error_os("cannot listen on %s", address);
	}
	TD_TRY(write_url(fd, scheme, listener));
	listener->fd = td_take_fd(&fd);
	return NULL;
}
