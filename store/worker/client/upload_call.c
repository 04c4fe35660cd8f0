#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/worker/client/dialog.h"
#include "store/worker/protocol/facts.h"

// The most that Linux grants by default. It lets the daemon receive while the worker unpacks.
#define PIPE_BYTES (1 << 20)

struct td_upload_call {
	struct td_dialog dialog;
	int body_fd, spool_fd;
};

// Gives the pipe's other end.
static struct td_error *open_pipe(struct td_upload_call *call, int *ret_fd)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return td_error_os("cannot make a pipe");
	*ret_fd = ends[0];
	call->body_fd = ends[1];
	// If this is refused, the upload is only slower.
	fcntl(call->body_fd, F_SETPIPE_SZ, PIPE_BYTES);
	if (fcntl(call->body_fd, F_SETFL, O_NONBLOCK) < 0)
		return td_error_os("cannot set up a pipe");
	return NULL;
}

struct td_error *td_call_upload(const struct td_caller *caller, int spool_fd,
				const struct td_upload_options *options,
				struct td_upload_call **ret)
{
	TD_CLEANUP(td_upload_call_freep) struct td_upload_call *call = NULL;
	TD_TRY_ALLOC(call, malloc(sizeof(*call)));
	*call = (struct td_upload_call){ .body_fd = -1, .spool_fd = spool_fd };
	TD_TRY(td_dialog_begin(&call->dialog, caller, NULL));
	TD_AUTO_CLOSE int input_fd = -1;
	TD_TRY(open_pipe(call, &input_fd));

	struct td_upload_options request = *options;
	td_wire_upload_options(&(struct td_wire){ .out = &call->dialog.message }, &request);
	TD_TRY(td_dialog_send(&call->dialog, TD_REQUEST_UPLOAD,
			      &(struct td_fds){ { input_fd, spool_fd }, 2 }));
	*ret = TD_TAKE(call);
	return NULL;
}

static struct td_error *check_running(const struct td_upload_call *call)
{
	return call->dialog.worker ? NULL : td_error_new(TD_INTERNAL, "the upload has ended");
}

// A worker closes the pipe early only when it fails.
static struct td_error *read_refusal(struct td_upload_call *call)
{
	struct td_wire result;
	TD_TRY(td_dialog_result(&call->dialog, &result));
	return td_wire_nonsense();
}

struct td_error *td_upload_call_write(struct td_upload_call *call, const void *data, size_t size)
{
	TD_TRY(check_running(call));
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(call->body_fd, (const char *)data + done, size - done);
		if (wrote >= 0)
			done += (size_t)wrote;
		else if (errno == EAGAIN)
			TD_TRY(td_dialog_wait_writable(&call->dialog, call->body_fd));
		else if (errno == EPIPE)
			return read_refusal(call);
		else
			return td_error_os("cannot pass an upload to its worker");
	}
	return NULL;
}

static int compare_files(const void *a, const void *b)
{
	return strcmp(((const struct td_upload_file *)a)->digest.hex,
		      ((const struct td_upload_file *)b)->digest.hex);
}

static struct td_error *measure_files(struct td_upload_facts *facts, int spool_fd)
{
	td_vec_sort(&facts->files, compare_files);
	size_t kept = 0;
	td_vec_each (file, &facts->files) {
		if (kept && !compare_files(file, &facts->files.items[kept - 1]))
			continue;
		struct stat st;
		if (fstatat(spool_fd, file->digest.hex, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
		    !S_ISREG(st.st_mode))
			return td_wire_nonsense();
		file->size_bytes = (uint64_t)st.st_size;
		facts->files.items[kept++] = *file;
	}
	facts->files.count = kept;
	return NULL;
}

static const struct td_upload_file *find_file(const struct td_upload_facts *facts,
					      const struct td_digest *digest)
{
	if (!facts->files.count)
		return NULL;
	return bsearch(&(struct td_upload_file){ *digest }, facts->files.items, facts->files.count,
		       sizeof(struct td_upload_file), compare_files);
}

// Fails unless every file is in the spool folder. Drops repeats, and sets the sizes.
static struct td_error *verify_facts(struct td_upload_facts *facts, int spool_fd)
{
	TD_TRY(measure_files(facts, spool_fd));
	td_vec_each (stream, &facts->streams) {
		const struct td_upload_file *file = find_file(facts, &stream->file);
		if (!file)
			return td_wire_nonsense();
		stream->size_bytes = file->size_bytes;
	}
	td_vec_each (module, &facts->modules)
		if ((module->file.hex[0] && !find_file(facts, &module->file)) ||
		    (module->debug_file.hex[0] && !find_file(facts, &module->debug_file)))
			return td_wire_nonsense();
	return NULL;
}

struct td_error *td_upload_call_finish(struct td_upload_call *call, struct td_upload_facts *ret)
{
	TD_TRY(check_running(call));
	td_closep(&call->body_fd);
	struct td_wire result;
	TD_TRY(td_dialog_result(&call->dialog, &result));
	TD_CLEANUP(td_upload_facts_deinit) struct td_upload_facts facts = { 0 };
	td_wire_upload_facts(&result, &facts);
	TD_TRY(td_wire_finish(&result));
	TD_TRY(verify_facts(&facts, call->spool_fd));
	*ret = facts;
	facts = (struct td_upload_facts){ 0 };
	return NULL;
}

void td_upload_call_free(struct td_upload_call *call)
{
	if (!call)
		return;
	// In this order, or the worker would take what it has for the whole upload.
	td_dialog_deinit(&call->dialog);
	td_closep(&call->body_fd);
	free(call);
}
