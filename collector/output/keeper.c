#include "collector/output/keeper.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/text.h"
#include "collector/output/relay.h"
#include "collector/software/snapshot.h"

#define NULL_DEVICE makedev(1, 3)
// A write's size has 32 bits.
#define MAX_READ_BACK_BYTES ((off_t)1 << 30)

// One of the command's streams, as it would be without us.
struct original {
	int number; // 1 or 2, as a descriptor and as an enum td_output_stream
	bool is_open, is_null;
	int flags;
	struct stat st;
};

static struct original find_original(const struct td_collect_config *config, int number)
{
	struct original original = { number, true, true, O_RDWR };
	if (config->detached)
		return original;
	// One that closes at an exec is a file of our own, in the place of a closed stream.
	original.is_open = fcntl(number, F_GETFD) == 0 && fstat(number, &original.st) == 0;
	original.is_null = S_ISCHR(original.st.st_mode) && original.st.st_rdev == NULL_DEVICE;
	original.flags = fcntl(number, F_GETFL);
	return original;
}

static struct td_error *offer(struct td_kept_stream *kept, int fd)
{
	kept->command_fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return kept->command_fd < 0 ? td_error_os("cannot copy a descriptor") : NULL;
}

static struct td_error *tap(struct td_output_keeper *keeper, struct original original)
{
	if (original.is_null) {
		// The mark does nothing: /dev/null never sends a signal.
		TD_AUTO_CLOSE int fd = open("/dev/null", original.flags | O_CLOEXEC);
		if (fd < 0 || fstat(fd, &original.st) < 0 ||
		    fcntl(fd, F_SETSIG, original.number) < 0)
			return td_error_os("cannot open /dev/null");
		TD_TRY(offer(&keeper->streams[original.number - 1], fd));
	}
	keeper->log->streams[original.number - 1] =
		(struct td_stream_identity){ true, original.is_null, original.st.st_dev,
					     original.st.st_ino };
	return NULL;
}

static struct td_error *follow_file(struct td_kept_stream *kept, const struct original *original)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("/proc/self/fd/%d", original->number));
	kept->file_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (kept->file_fd < 0)
		return td_error_os("cannot read the file that it goes to");
	kept->file_offset = original->st.st_size;
	return NULL;
}

static bool is_stream_socket(int fd)
{
	int type = 0;
	getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	return type == SOCK_STREAM;
}

static struct td_error *intercept(struct td_output_keeper *keeper, const struct original *original,
				  enum td_output_stream stream)
{
	struct td_kept_stream *kept = &keeper->streams[original->number - 1];
	kept->stream = stream;
	if (S_ISREG(original->st.st_mode))
		return follow_file(kept, original);
	if (!original->is_null && !S_ISFIFO(original->st.st_mode) &&
	    !is_stream_socket(original->number))
		return td_error_new(
			TD_UNAVAILABLE,
			"this backend cannot read a terminal or a device; send it to a pipe or a file");
	TD_AUTO_CLOSE int fd = -1;
	TD_TRY(td_relay_start(original->is_null ? -1 : original->number, keeper->log, stream, &fd,
			      &kept->relay_fd));
	TD_TRY(offer(kept, fd));
	return stream == TD_BOTH_STREAMS ? offer(&keeper->streams[1], fd) : NULL;
}

static bool lead_to_one_place(const struct original *a, const struct original *b)
{
	return a->is_open && b->is_open && !a->is_null && a->st.st_dev == b->st.st_dev &&
	       a->st.st_ino == b->st.st_ino;
}

// Takes `err`, which may be NULL.
static void note_trouble(struct td_output_keeper *keeper, struct td_error *err)
{
	if (keeper->trouble)
		td_error_free(err);
	else
		keeper->trouble = err;
}

struct td_error *td_output_keeper_init(struct td_output_keeper *keeper,
				       const struct td_collect_config *config,
				       struct td_output_log *log)
{
	const struct td_kept_stream untouched = { -1, -1, -1 };
	*keeper = (struct td_output_keeper){ log, !log, { untouched, untouched } };
	if (!log) {
		void *memory = mmap(NULL, sizeof(*log), PROT_READ | PROT_WRITE,
				    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (memory == MAP_FAILED)
			return td_error_no_memory();
		keeper->log = memory;
	}
	TD_TRY(td_secret_values_find(&keeper->secrets, config->command, environ));
	const struct original originals[] = { find_original(config, STDOUT_FILENO),
					      find_original(config, STDERR_FILENO) };
	if (!log && lead_to_one_place(&originals[0], &originals[1])) {
		note_trouble(keeper, intercept(keeper, &originals[0], TD_BOTH_STREAMS));
		return NULL;
	}
	for (const struct original *one = originals; one < originals + TD_COUNT(originals); one++)
		if (one->is_open)
			note_trouble(keeper, log ? tap(keeper, *one) :
						   intercept(keeper, one, (unsigned)one->number));
	return NULL;
}

static void flush_relays(const struct td_output_keeper *keeper)
{
	for (size_t i = 0; i < TD_COUNT(keeper->streams); i++)
		if (keeper->streams[i].relay_fd >= 0)
			td_relay_flush(keeper->streams[i].relay_fd);
}

void td_output_keeper_deinit(struct td_output_keeper *keeper)
{
	if (!keeper->log)
		return;
	flush_relays(keeper);
	for (size_t i = 0; i < TD_COUNT(keeper->streams); i++) {
		td_closep(&keeper->streams[i].command_fd);
		td_closep(&keeper->streams[i].relay_fd);
		td_closep(&keeper->streams[i].file_fd);
	}
	if (keeper->owns_log)
		munmap(keeper->log, sizeof(*keeper->log));
	else // for the processes that go on without us
		memset(keeper->log->streams, 0, sizeof(keeper->log->streams));
	td_secret_values_deinit(&keeper->secrets);
	td_error_free(keeper->trouble);
	*keeper = (struct td_output_keeper){ 0 };
}

void td_output_keeper_take_streams(struct td_output_keeper *keeper, int ret[2])
{
	for (size_t i = 0; i < TD_COUNT(keeper->streams); i++)
		ret[i] = td_take_fd(&keeper->streams[i].command_fd);
}

static bool read_back(void *context, uint32_t offset, void *to, size_t size)
{
	const struct td_kept_stream *kept = context;
	return pread(kept->file_fd, to, size, kept->file_offset + offset) == (ssize_t)size;
}

void td_output_keeper_service(struct td_output_keeper *keeper)
{
	for (size_t i = 0; keeper->log && i < TD_COUNT(keeper->streams); i++) {
		struct td_kept_stream *kept = &keeper->streams[i];
		struct stat st;
		if (kept->file_fd < 0 || fstat(kept->file_fd, &st) < 0)
			continue;
		// As after "echo > /dev/stdout".
		if (st.st_size < kept->file_offset)
			kept->file_offset = 0;
		while (kept->file_offset < st.st_size) {
			off_t size = TD_MIN(st.st_size - kept->file_offset, MAX_READ_BACK_BYTES);
			struct td_logged_write write = { .size = (uint32_t)size,
							 .stream = kept->stream };
			td_output_log_add(keeper->log, write, read_back, kept);
			kept->file_offset += size;
		}
	}
}

struct td_error *td_output_keeper_read(struct td_output_keeper *keeper, struct td_transcript *ret)
{
	flush_relays(keeper);
	td_output_keeper_service(keeper);
	TD_CLEANUP(td_transcript_deinit) struct td_transcript plain = { 0 };
	TD_TRY(td_transcript_read(keeper->log, &plain));
	return td_redact(&plain, &keeper->secrets, ret);
}

struct td_error *td_output_keeper_attach(struct td_output_keeper *keeper, const char *folder,
					 td_writer_namer *name, void *context,
					 struct td_bundle *bundle)
{
	if (!keeper->log)
		return NULL;
	if (keeper->trouble)
		TD_TRY(td_warn(&bundle->warnings, "missing-output",
			       "the command's output is not kept: %s", keeper->trouble->message));
	TD_CLEANUP(td_transcript_deinit) struct td_transcript transcript = { 0 };
	TD_TRY(td_output_keeper_read(keeper, &transcript));
	td_vec_each (piece, &transcript.pieces)
		if (name && piece->tid)
			piece->tid = name(context, piece->tid);
	TD_AUTO_WRITER struct td_writer out = { 0 };
	TD_TRY(td_output_file_write(&transcript.pieces, &out));
	char **path = &bundle->attachments.output_file;
	TD_TRY_ALLOC(*path, td_format("%s/command.output", folder));
	return td_snapshot_write(*path, out.data, out.size);
}
