#include "service/client/producer.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

// A socket, unlike a pipe, can be written without the risk of SIGPIPE.
static struct td_error *send_all(void *context, const void *data, size_t size)
{
	const struct td_producer *producer = context;
	for (size_t done = 0; done < size;) {
		ssize_t sent = TEMP_FAILURE_RETRY(send(
			producer->write_fd, (const char *)data + done, size - done, MSG_NOSIGNAL));
		if (sent < 0)
			return td_error_os("cannot send the request");
		done += (size_t)sent;
	}
	return NULL;
}

static void *produce(void *context)
{
	struct td_producer *producer = context;
	TD_AUTO_WRITER struct td_writer out = { .sink = send_all, .context = producer };
	producer->error =
		producer->body->write(producer->body->context, &out) ?: td_writer_finish(&out);
	td_closep(&producer->write_fd);
	return NULL;
}

struct td_error *td_producer_start(const struct td_body *body, struct td_producer *ret)
{
	int fds[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
		return td_error_os("cannot create a socket pair");
	*ret = (struct td_producer){ .body = body, .read_fd = fds[0], .write_fd = fds[1] };
	int cause = pthread_create(&ret->thread, NULL, produce, ret);
	if (!cause)
		return NULL;
	td_closep(&ret->read_fd);
	td_closep(&ret->write_fd);
	errno = cause;
	return td_error_os("cannot start a thread");
}

ssize_t td_producer_read(struct td_producer *producer, void *data, size_t size)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(producer->read_fd, data, size));
	return got == 0 && producer->error ? -1 : got;
}

struct td_error *td_producer_stop(struct td_producer *producer)
{
	struct td_error *own = atomic_exchange(&producer->error, NULL);
	td_closep(&producer->read_fd);
	pthread_join(producer->thread, NULL);
	// An error from here on only says that nobody was reading.
	td_error_free(producer->error);
	return own;
}
