#include "tests/unit/kit/fake_worker.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text.h"
#include "store/worker/child/serve.h"
#include "store/worker/protocol/messages.h"

static void hang(void)
{
	for (;;)
		pause();
}

static struct td_error *eat_memory(struct td_writer *out)
{
	TD_AUTO_VEC TD_VEC(char) heap = { 0 };
	for (size_t size = 1; size < (size_t)1 << 32; size *= 2)
		TD_TRY(td_vec_reserve(&heap, size));
	td_write_text(out, "no limit");
	return NULL;
}

static struct td_error *send_blob(struct td_task *task, const char *key)
{
	TD_CLEANUP(td_file_unmap) struct td_bytes bytes = { 0 };
	TD_TRY(td_files_map(task->blobs, key, &bytes));
	td_write(task->reply, bytes.data, bytes.size);
	return NULL;
}

static struct td_error *send_bytes(struct td_writer *out, const char *name, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		td_write_char(out, (char)fake_byte(i));
	if (td_starts_with(name, "crash"))
		abort();
	return td_starts_with(name, "fail") ? td_error_new(TD_BAD_ARGUMENT, "as asked") : NULL;
}

static uint64_t count_slots(const struct td_query_request *request)
{
	unsigned used = 1U << request->trace.slot;
	for (size_t i = 0; i < request->against_count; i++)
		used |= 1U << request->against[i].slot;
	return (uint64_t)__builtin_popcount(used);
}

static struct td_error *handle_query(struct td_task *task)
{
	struct td_query_request request = { 0 };
	td_wire_query_request(&task->request, &request);
	TD_TRY(td_wire_finish(&task->request));
	const char *name = request.name, *argument = strchr(name, ' ');
	argument = argument ? argument + 1 : "";
	uint64_t number = 0;
	td_parse_u64(argument, 10, &number);

	if (td_starts_with(name, "pid"))
		td_write_decimal(task->reply, (uint64_t)getpid());
	else if (td_starts_with(name, "slot against"))
		td_write_decimal(task->reply, count_slots(&request));
	else if (td_starts_with(name, "slot"))
		td_write_decimal(task->reply, request.trace.slot);
	else if (td_starts_with(name, "getenv"))
		td_write_text(task->reply, getenv(argument) ?: "");
	else if (td_starts_with(name, "hang"))
		hang();
	else if (td_starts_with(name, "eat"))
		return eat_memory(task->reply);
	else if (td_starts_with(name, "blob"))
		return send_blob(task, argument);
	else if (td_starts_with(name, "packet"))
		return td_write_all(TD_WORKER_FD, &(uint8_t){ (uint8_t)number }, 1);
	return send_bytes(task->reply, name, number);
}

static struct td_error *store_body(int input_fd, int spool_fd)
{
	TD_AUTO_CLOSE int fd = openat(spool_fd, FAKE_DIGEST, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	char buffer[1 << 16];
	for (size_t size = 1; size;) {
		TD_TRY(td_read_all(input_fd, buffer, sizeof(buffer), &size));
		TD_TRY(td_write_all(fd, buffer, size));
	}
	return NULL;
}

static struct td_error *handle_upload(struct td_task *task)
{
	char first = 0;
	TD_TRY(td_read_all(task->fds.items[0], &first, 1, &(size_t){ 0 }));
	if (first == 'r')
		return td_error_new(TD_UNRECOGNISED, "as asked");
	if (first == 'c')
		abort();
	if (first == 'h')
		hang();
	if (first != 'm')
		TD_TRY(store_body(task->fds.items[0], task->fds.items[1]));

	struct td_upload_stream streams[] = { { 1, 1, { FAKE_DIGEST } },
					      { 1, 2, { FAKE_DIGEST } } };
	struct td_upload_file files[] = { { { FAKE_DIGEST } }, { { FAKE_DIGEST } } };
	struct td_upload_facts facts = {
		.description = "{}",
		.streams = { streams, TD_COUNT(streams) },
		.files = { files, TD_COUNT(files) },
	};
	td_wire_upload_facts(&task->result, &facts);
	return NULL;
}

int fake_worker_main(void)
{
	static td_task_handler *const handlers[TD_REQUEST_COUNT] = {
		[TD_REQUEST_UPLOAD] = handle_upload,
		[TD_REQUEST_QUERY] = handle_query,
	};
	return td_worker_serve(handlers, NULL, NULL);
}
