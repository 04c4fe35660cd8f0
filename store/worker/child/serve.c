#include "store/worker/child/serve.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/lock.h"
#include "base/log.h"
#include "store/worker/protocol/blob_request.h"

// A reply is held back until it is this long. A shorter one crosses as one message, and an error
// that comes before then is the only thing that the daemon sees.
#define HELD_BYTES ((size_t)256 << 10)

struct server {
	struct td_channel channel;
	struct td_files blobs;
	pthread_mutex_t asking; // two open traces may be read on two threads
	struct td_writer request;
	struct td_writer held; // the result, or the start of a reply
	struct td_writer reply;
	td_task_handler *confine;
	bool prepared, streaming;
};

static struct td_error *ask(struct server *server, enum td_message_type type, const char *key,
			    struct td_blob_request request, struct td_writer *message,
			    struct td_fds *fds)
{
	if (!td_digest_parse(key, &request.digest))
		return td_error_new(TD_INVALID, "'%s' is not the name of a stored file", key);
	td_wire_blob_request(&(struct td_wire){ .out = message }, &request);
	TD_TRY(td_writer_finish(message));
	TD_LOCK(&server->asking);
	TD_TRY(td_channel_send(&server->channel, type, td_message_bytes(message), NULL));
	return td_channel_receive(&server->channel, message, fds, &type);
}

static struct td_error *open_as(struct server *server, const char *key, enum td_blob_form form,
				int *ret_fd, uint64_t *ret_far_bytes)
{
	TD_AUTO_WRITER struct td_writer message = { 0 };
	TD_CLEANUP(td_fds_close) struct td_fds fds = { 0 };
	TD_TRY(ask(server, TD_MESSAGE_OPEN, key, (struct td_blob_request){ .form = form }, &message,
		   &fds));
	if (fds.count == 1) {
		*ret_fd = td_take_fd(&fds.items[0]);
		return NULL;
	}
	if (!ret_far_bytes || message.size != sizeof(*ret_far_bytes))
		return td_wire_nonsense();
	memcpy(ret_far_bytes, message.data, message.size);
	*ret_fd = -1;
	return NULL;
}

static struct td_error *open_blob(void *server, const char *key, int *ret_fd)
{
	return open_as(server, key, TD_FORM_PLAIN, ret_fd, NULL);
}

static struct td_error *open_stored(void *server, const char *key, int *ret_fd,
				    uint64_t *ret_far_bytes)
{
	return open_as(server, key, ret_far_bytes ? TD_FORM_STORED_OR_FAR : TD_FORM_STORED, ret_fd,
		       ret_far_bytes);
}

static struct td_error *open_atlas(void *server, const char *key, const char *debug_key,
				   int *ret_fd)
{
	*ret_fd = -1;
	struct td_blob_request request = { .form = TD_FORM_ATLAS };
	if (*debug_key && !td_digest_parse(debug_key, &request.debug_file))
		return NULL;
	TD_AUTO_WRITER struct td_writer message = { 0 };
	TD_CLEANUP(td_fds_close) struct td_fds fds = { 0 };
	TD_TRY(ask(server, TD_MESSAGE_OPEN, key, request, &message, &fds));
	if (fds.count)
		*ret_fd = td_take_fd(&fds.items[0]);
	return NULL;
}

static struct td_error *read_far(void *server, const char *key, uint64_t offset, void *data,
				 size_t size)
{
	for (size_t done = 0; done < size;) {
		struct td_blob_request request = {
			.offset = offset + done, .size = TD_MIN(size - done, TD_MAX_FAR_READ_BYTES)
		};
		TD_AUTO_WRITER struct td_writer message = { 0 };
		TD_TRY(ask(server, TD_MESSAGE_READ, key, request, &message, NULL));
		if (message.size != request.size)
			return td_wire_nonsense();
		memcpy((char *)data + done, message.data, message.size);
		done += message.size;
	}
	return NULL;
}

static struct td_error *send_held(struct server *server, enum td_message_type type)
{
	TD_TRY(td_writer_finish(&server->held));
	struct td_bytes body = td_message_bytes(&server->held);
	server->held.size = 0;
	return td_channel_send(&server->channel, type, body, NULL);
}

static struct td_error *stream_reply(void *context, const void *data, size_t size)
{
	struct server *server = context;
	if (!server->streaming && size <= HELD_BYTES - server->held.size) {
		td_write(&server->held, data, size);
		return TD_TAKE(server->held.error);
	}
	server->streaming = true;
	if (server->held.size)
		TD_TRY(send_held(server, TD_MESSAGE_DATA));
	// The daemon keeps a whole message in memory, and one write may be a whole mapped file.
	for (size_t done = 0; done < size; done += HELD_BYTES) {
		struct td_bytes piece = { (const uint8_t *)data + done,
					  TD_MIN(size - done, HELD_BYTES) };
		TD_TRY(td_channel_send(&server->channel, TD_MESSAGE_DATA, piece, NULL));
	}
	return NULL;
}

static struct td_error *finish_call(struct server *server, struct td_error *failure)
{
	TD_CLEANUP(td_error_freep) struct td_error *err = failure;
	if (!err)
		err = td_writer_finish(&server->reply);
	if (!err)
		err = TD_TAKE(server->held.error);
	server->streaming = false;
	if (!err)
		return send_held(server, TD_MESSAGE_DONE);
	td_writer_deinit(&server->held);
	td_error_free(TD_TAKE(server->reply.error));
	server->reply.size = 0;
	return td_channel_send_error(&server->channel, err);
}

// The daemon's end of the channel closes however it dies. PR_SET_PDEATHSIG would not do: it fires
// when the thread that started us ends, which may be that of one connection.
static void *exit_with_daemon(void *unused)
{
	(void)unused;
	while (poll(&(struct pollfd){ TD_WORKER_FD, POLLRDHUP }, 1, -1) < 0)
		continue;
	_exit(EXIT_SUCCESS);
}

// A sandbox covers only the threads that start after it.
static struct td_error *prepare(struct server *server, struct td_task *task)
{
	if (server->confine)
		TD_TRY(server->confine(task));
	pthread_t watcher;
	errno = pthread_create(&watcher, NULL, exit_with_daemon, NULL);
	if (errno)
		return td_error_os("the worker process cannot start a thread");
	server->prepared = true;
	return NULL;
}

static struct td_error *serve_call(struct server *server, td_task_handler *const *handlers,
				   void *context)
{
	struct td_task task = {
		.context = context,
		.blobs = &server->blobs,
		.result.out = &server->held,
		.reply = &server->reply,
	};
	enum td_message_type type;
	TD_TRY(td_channel_receive(&server->channel, &server->request, &task.fds, &type));
	if (!server->prepared)
		TD_TRY(prepare(server, &task));
	task.request = td_wire_reader(&server->request);
	struct td_error *err = type < TD_REQUEST_COUNT ? handlers[type](&task) : td_wire_nonsense();
	// First, so that a daemon that is still writing to a pipe turns to the channel.
	td_fds_close(&task.fds);
	return finish_call(server, err);
}

static bool has_channel(void)
{
	int type = 0;
	getsockopt(TD_WORKER_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	return type == SOCK_SEQPACKET;
}

int td_worker_serve(td_task_handler *const handlers[TD_REQUEST_COUNT], td_task_handler *confine,
		    void *context)
{
	if (!has_channel()) {
		fputs("tracedepot: only the server starts workers; see 'tracedepot --help'\n",
		      stderr);
		return EXIT_FAILURE;
	}
	// Else ps would show "exe".
	prctl(PR_SET_NAME, "td-worker");

	struct server server = {
		.channel = { .fd = TD_WORKER_FD, .client_fd = -1 },
		.blobs = { open_blob, &server, open_stored, read_far, open_atlas },
		.asking = PTHREAD_MUTEX_INITIALIZER,
		.reply = { .sink = stream_reply, .context = &server },
		.confine = confine,
	};
	struct td_error *err = NULL;
	while (!err)
		err = serve_call(&server, handlers, context);
	if (server.channel.peer_gone)
		_exit(EXIT_SUCCESS);
	td_log_failure("worker failed", err);
	_exit(EXIT_FAILURE);
}
