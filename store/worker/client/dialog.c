#include "store/worker/client/dialog.h"

#include <poll.h>

#include "base/clock.h"
#include "base/number.h"
#include "store/common/counts.h"
#include "store/worker/client/process.h"
#include "store/worker/protocol/blob_request.h"

static const struct td_pool_options *limits(const struct td_dialog *dialog)
{
	return td_pool_get_options(dialog->caller.pool);
}

static void start_clock(struct td_dialog *dialog)
{
	uint64_t timeout_ms = TD_MIN(limits(dialog)->timeout_ms, INT64_MAX);
	dialog->worker->channel.deadline_ms = timeout_ms ? td_monotonic_ms() + timeout_ms : 0;
}

static void release(struct td_dialog *dialog, bool reusable)
{
	td_pool_take_back(dialog->caller.pool, TD_TAKE(dialog->worker), reusable);
}

// The cause behind a failure of the channel, or NULL if its own error says it.
static struct td_error *find_cause(const struct td_dialog *dialog)
{
	const struct td_worker *worker = dialog->worker;
	TD_TRY(td_pool_check(dialog->caller.pool));
	if (worker->channel.peer_gone) {
		td_count_worker_crash();
		return td_process_explain_death(worker->pid);
	}
	if (worker->channel.timed_out) {
		td_count_worker_timeout();
		return td_error_new(
			limits(dialog)->timeout_code,
			"the worker process was stopped at its time limit of %g s, which %s sets",
			(double)limits(dialog)->timeout_ms / 1000, limits(dialog)->timeout_flag);
	}
	return NULL;
}

// Passes NULL through. Otherwise the worker is out of step, and must go.
static struct td_error *abandon_if(struct td_dialog *dialog, struct td_error *err)
{
	if (!err)
		return NULL;
	struct td_error *cause = find_cause(dialog);
	release(dialog, false);
	if (!cause)
		return err;
	td_error_free(err);
	return cause;
}

struct td_error *td_dialog_begin(struct td_dialog *dialog, const struct td_caller *caller,
				 struct td_query_request *query)
{
	dialog->caller = *caller;
	TD_TRY(td_pool_lend(caller->pool, dialog->lane, query, &dialog->worker));
	dialog->worker->channel.client_fd = caller->client_fd;
	return NULL;
}

struct td_error *td_dialog_send(struct td_dialog *dialog, enum td_message_type type,
				const struct td_fds *fds)
{
	TD_TRY(abandon_if(dialog, td_writer_finish(&dialog->message)));
	start_clock(dialog);
	return abandon_if(dialog, td_channel_send(&dialog->worker->channel, type,
						  td_message_bytes(&dialog->message), fds));
}

static struct td_error *open_blob(const struct td_files *blobs,
				  const struct td_blob_request *request, struct td_writer *body,
				  struct td_fds *fds)
{
	const char *key = request->digest.hex;
	int fd = -1;
	uint64_t far_bytes = 0;
	if (request->form == TD_FORM_ATLAS)
		TD_TRY(blobs->open_atlas ? blobs->open_atlas(blobs->context, key,
							     request->debug_file.hex, &fd) :
					   NULL);
	else if (request->form == TD_FORM_PLAIN || !blobs->open_stored)
		TD_TRY(blobs->open(blobs->context, key, &fd));
	else
		TD_TRY(blobs->open_stored(blobs->context, key, &fd,
					  request->form == TD_FORM_STORED ? NULL : &far_bytes));
	if (fd >= 0)
		*fds = (struct td_fds){ { fd }, 1 };
	else
		td_write(body, &far_bytes, sizeof(far_bytes));
	return NULL;
}

static struct td_error *read_blob(const struct td_files *blobs,
				  const struct td_blob_request *request, struct td_writer *body)
{
	if (!blobs->read_far || !request->size)
		return td_wire_nonsense();
	TD_AUTO_FREE void *data = NULL;
	TD_TRY_ALLOC(data, malloc(request->size));
	TD_TRY(blobs->read_far(blobs->context, request->digest.hex, request->offset, data,
			       request->size));
	td_write(body, data, request->size);
	return NULL;
}

static struct td_error *serve_blob(struct td_dialog *dialog, enum td_message_type type)
{
	struct td_wire wire = td_wire_reader(&dialog->message);
	struct td_blob_request request = { 0 };
	td_wire_blob_request(&wire, &request);
	TD_TRY(td_wire_finish(&wire));
	const struct td_files *blobs = &dialog->caller.blobs;
	if (!blobs->open)
		return td_wire_nonsense();

	struct td_channel *channel = &dialog->worker->channel;
	uint64_t began_ms = td_monotonic_ms();
	TD_AUTO_WRITER struct td_writer body = { 0 };
	TD_CLEANUP(td_fds_close) struct td_fds fds = { 0 };
	// The worker is not told: it might do without the file, and give a poorer result as whole.
	TD_TRY(type == TD_MESSAGE_OPEN ? open_blob(blobs, &request, &body, &fds) :
					 read_blob(blobs, &request, &body));
	TD_TRY(td_writer_finish(&body));
	// Slow storage is not the worker's fault.
	if (channel->deadline_ms)
		channel->deadline_ms += td_monotonic_ms() - began_ms;
	return td_channel_send(channel, TD_MESSAGE_DONE, td_message_bytes(&body),
			       fds.count ? &fds : NULL);
}

static struct td_error *receive_serving_blobs(struct td_dialog *dialog, enum td_message_type *ret)
{
	start_clock(dialog);
	for (;;) {
		TD_TRY(td_channel_receive(&dialog->worker->channel, &dialog->message, NULL, ret));
		if (*ret != TD_MESSAGE_OPEN && *ret != TD_MESSAGE_READ)
			return NULL;
		TD_TRY(serve_blob(dialog, *ret));
	}
}

static struct td_error *end_with_failure(struct td_dialog *dialog)
{
	struct td_error *err = td_wire_get_error(&dialog->message);
	// Only a worker that merely refused its input is sure to be in good order.
	release(dialog, err->code < TD_UNAVAILABLE);
	if (err->code != TD_NO_MEMORY || !limits(dialog)->memory_bytes)
		return err;
	td_error_free(err);
	return td_error_new(
		TD_NO_MEMORY,
		"the worker process ran out of memory; its limit is %s, which --worker-memory sets",
		td_format_size(limits(dialog)->memory_bytes).text);
}

struct td_error *td_dialog_receive(struct td_dialog *dialog)
{
	enum td_message_type type = TD_MESSAGE_PART;
	TD_TRY(abandon_if(dialog, receive_serving_blobs(dialog, &type)));
	if (type == TD_MESSAGE_FAILED)
		return end_with_failure(dialog);
	if (type == TD_MESSAGE_DONE)
		release(dialog, true);
	else if (type != TD_MESSAGE_DATA || !dialog->message.size)
		return abandon_if(dialog, td_wire_nonsense());
	return NULL;
}

struct td_error *td_dialog_result(struct td_dialog *dialog, struct td_wire *ret)
{
	TD_TRY(td_dialog_receive(dialog));
	if (dialog->worker)
		return abandon_if(dialog, td_wire_nonsense());
	*ret = td_wire_reader(&dialog->message);
	return NULL;
}

struct td_error *td_dialog_wait_writable(struct td_dialog *dialog, int fd)
{
	start_clock(dialog);
	return abandon_if(dialog, td_channel_wait(&dialog->worker->channel, fd, POLLOUT));
}

void td_dialog_deinit(struct td_dialog *dialog)
{
	if (dialog->worker)
		release(dialog, false);
	td_writer_deinit(&dialog->message);
}
