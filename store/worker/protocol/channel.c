#include "store/worker/protocol/channel.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "store/worker/protocol/wire.h"

// A packet is a type byte and at most this much of a body. It must fit a socket's default buffer.
#define PACKET_BYTES ((size_t)64 << 10)

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int) * TD_MAX_MESSAGE_FDS)];
};

void td_fds_close(struct td_fds *fds)
{
	while (fds->count)
		td_closep(&fds->items[--fds->count]);
}

struct td_error *td_channel_wait(struct td_channel *channel, int fd, short events)
{
	for (;;) {
		uint64_t now = td_monotonic_ms();
		if (channel->deadline_ms && now >= channel->deadline_ms) {
			channel->timed_out = true;
			return td_error_new(TD_INTERNAL, "the time limit has passed");
		}
		int timeout_ms = channel->deadline_ms ?
					 (int)TD_MIN(channel->deadline_ms - now, INT_MAX) :
					 -1;
		struct pollfd fds[] = { { fd, events }, { channel->client_fd, POLLRDHUP } };
		if (poll(fds, TD_COUNT(fds), timeout_ms) < 0 && errno != EINTR)
			return td_error_os("cannot wait for a worker");
		if (fds[0].revents)
			return NULL;
		if (fds[1].revents)
			return td_error_new(TD_UNAVAILABLE, "the client hung up");
	}
}

static struct td_error *peer_gone(struct td_channel *channel)
{
	channel->peer_gone = true;
	return td_error_new(TD_UNAVAILABLE, "the other process has gone");
}

static struct td_error *socket_error(struct td_channel *channel)
{
	if (errno == EPIPE || errno == ECONNRESET)
		return peer_gone(channel);
	return td_error_os("cannot use a worker's socket");
}

static struct td_error *send_packet(struct td_channel *channel, uint8_t type, struct td_bytes body,
				    const struct td_fds *fds)
{
	struct iovec parts[] = { { &type, 1 }, { (void *)body.data, body.size } };
	struct msghdr packet = { .msg_iov = parts, .msg_iovlen = TD_COUNT(parts) };
	union control control = { .bytes = { 0 } };
	if (fds && fds->count) {
		size_t size = fds->count * sizeof(int);
		control.header = (struct cmsghdr){ CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS };
		memcpy(control.bytes + CMSG_LEN(0), fds->items, size);
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(size);
	}
	while (sendmsg(channel->fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
		if (errno != EAGAIN)
			return socket_error(channel);
		TD_TRY(td_channel_wait(channel, channel->fd, POLLOUT));
	}
	return NULL;
}

struct td_error *td_channel_send(struct td_channel *channel, enum td_message_type type,
				 struct td_bytes body, const struct td_fds *fds)
{
	for (; body.size > PACKET_BYTES; body.data += PACKET_BYTES, body.size -= PACKET_BYTES) {
		struct td_bytes part = { body.data, PACKET_BYTES };
		TD_TRY(send_packet(channel, TD_MESSAGE_PART, part, NULL));
	}
	return send_packet(channel, (uint8_t)type, body, fds);
}

struct td_error *td_channel_send_error(struct td_channel *channel, const struct td_error *err)
{
	TD_AUTO_WRITER struct td_writer body = { 0 };
	td_wire_put_error(&body, err);
	TD_TRY(td_writer_finish(&body));
	return td_channel_send(channel, TD_MESSAGE_FAILED, td_message_bytes(&body), NULL);
}

// Appends to `body`, which has room for a packet.
static struct td_error *receive_packet(struct td_channel *channel, struct td_writer *body,
				       struct td_fds *fds, uint8_t *ret_type)
{
	TD_TRY(td_channel_wait(channel, channel->fd, POLLIN));
	union control control = { .bytes = { 0 } };
	struct iovec parts[] = { { ret_type, 1 }, { body->data + body->size, PACKET_BYTES } };
	struct msghdr packet = {
		.msg_iov = parts,
		.msg_iovlen = TD_COUNT(parts),
		.msg_control = &control,
		.msg_controllen = fds ? sizeof(control) : 0,
	};
	ssize_t size = recvmsg(channel->fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (size <= 0)
		return size ? socket_error(channel) : peer_gone(channel);
	if (fds && packet.msg_controllen && control.header.cmsg_type == SCM_RIGHTS) {
		td_fds_close(fds);
		fds->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(fds->items, control.bytes + CMSG_LEN(0), fds->count * sizeof(int));
	}
	if (fds && packet.msg_flags & MSG_CTRUNC)
		return td_error_new(TD_UNAVAILABLE, "the worker process has too many open files");
	if (packet.msg_flags & MSG_TRUNC || *ret_type > TD_MESSAGE_PART)
		return td_wire_nonsense();
	body->size += (size_t)size - 1;
	return NULL;
}

struct td_error *td_channel_receive(struct td_channel *channel, struct td_writer *body,
				    struct td_fds *fds, enum td_message_type *ret)
{
	uint8_t type = TD_MESSAGE_PART;
	for (body->size = 0; type == TD_MESSAGE_PART;) {
		size_t wanted = body->size + PACKET_BYTES;
		if (wanted > TD_MAX_MESSAGE_BYTES)
			return td_error_new(TD_TOO_LARGE, "a worker's message is over %zu MiB",
					    TD_MAX_MESSAGE_BYTES >> 20);
		if (wanted > body->capacity)
			TD_TRY(td_vec_grow(&body->data, &body->capacity, 1, wanted));
		TD_TRY(receive_packet(channel, body, fds, &type));
	}
	*ret = type;
	return NULL;
}
