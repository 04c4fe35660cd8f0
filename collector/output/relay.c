#include "collector/output/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"

#define FLUSH_MS 2000
#define BUFFER_BYTES 65536

// The relay's only descriptors.
enum { SOURCE, TARGET, CONTROL, FD_COUNT };

struct relay {
	int fds[FD_COUNT];
	struct td_output_log *log;
	uint32_t stream;
};

// Up to run(), these follow the fork of a threaded process: system calls only.
static void write_fully(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = write(fd, bytes, size);
		if (written < 0 && errno != EAGAIN)
			_exit(0);
		if (written < 0)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		bytes += TD_MAX(written, 0);
		size -= (size_t)TD_MAX(written, 0);
	}
}

static int pass_on(const struct relay *relay)
{
	char bytes[BUFFER_BYTES];
	ssize_t size = read(relay->fds[SOURCE], bytes, sizeof(bytes));
	if (size <= 0)
		_exit(0);
	td_output_log_add_bytes(
		relay->log,
		(struct td_logged_write){ .size = (uint32_t)size, .stream = relay->stream }, bytes);
	if (relay->fds[TARGET] >= 0)
		write_fully(relay->fds[TARGET], bytes, (size_t)size);
	return (int)size;
}

static void answer_flush(struct relay *relay)
{
	char request;
	if (read(relay->fds[CONTROL], &request, 1) != 1) {
		td_closep(&relay->fds[CONTROL]);
		return;
	}
	int waiting = 0;
	ioctl(relay->fds[SOURCE], FIONREAD, &waiting);
	while (waiting > 0)
		waiting -= pass_on(relay);
	send(relay->fds[CONTROL], &request, 1, MSG_NOSIGNAL);
}

static void close_others(const struct relay *relay)
{
	const int *own = relay->fds;
	int last = TD_MAX(own[SOURCE], own[TARGET]);
	last = TD_MAX(last, own[CONTROL]);
	bool has_closed_rest = close_range((unsigned)last + 1, ~0U, 0) == 0;
	for (int fd = 0, end = has_closed_rest ? last : getdtablesize(); fd < end; fd++)
		if (fd != own[SOURCE] && fd != own[TARGET] && fd != own[CONTROL])
			close(fd);
}

static _Noreturn void run(struct relay relay)
{
	// What ends the command's group must not lose its last words.
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	close_others(&relay);
	for (;;) {
		struct pollfd fds[] = { [SOURCE] = { relay.fds[SOURCE], POLLIN },
					[TARGET] = { relay.fds[TARGET] },
					[CONTROL] = { relay.fds[CONTROL], POLLIN } };
		poll(fds, FD_COUNT, -1);
		if (fds[TARGET].revents)
			_exit(0);
		if (fds[SOURCE].revents)
			pass_on(&relay);
		if (fds[CONTROL].revents)
			answer_flush(&relay);
	}
}

// The second end is like the target, down to its room and whether it blocks.
static bool make_like(int target_fd, int ends[2])
{
	struct stat st;
	if (target_fd < 0)
		return pipe2(ends, O_CLOEXEC) == 0;
	if (fstat(target_fd, &st) < 0 ||
	    (S_ISSOCK(st.st_mode) ? socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) :
				    pipe2(ends, O_CLOEXEC)) < 0)
		return false;
	if (S_ISFIFO(st.st_mode))
		fcntl(ends[1], F_SETPIPE_SZ, fcntl(target_fd, F_GETPIPE_SZ));
	fcntl(ends[1], F_SETFL, fcntl(target_fd, F_GETFL));
	return true;
}

struct td_error *td_relay_start(int target_fd, struct td_output_log *log, uint32_t stream,
				int *ret_command_fd, int *ret_control_fd)
{
	int ends[2];
	if (!make_like(target_fd, ends))
		return td_error_os("cannot make a pipe");
	TD_AUTO_CLOSE int source = ends[0], commands = ends[1];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return td_error_os("cannot make a socket");
	TD_AUTO_CLOSE int ours = ends[0], theirs = ends[1];

	// Twice, so that it is not ours to reap.
	pid_t between = fork();
	if (between < 0)
		return td_error_os("cannot start a process");
	if (!between) {
		pid_t pid = fork();
		if (!pid)
			run((struct relay){ { source, target_fd, theirs }, log, stream });
		_exit(pid < 0);
	}
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(between, &status, 0));
	if (status)
		return td_error_new(TD_UNAVAILABLE, "cannot start a process");
	*ret_command_fd = td_take_fd(&commands);
	*ret_control_fd = td_take_fd(&ours);
	return NULL;
}

void td_relay_flush(int control_fd)
{
	char answer;
	// One that came too late for an earlier call.
	while (recv(control_fd, &answer, 1, MSG_DONTWAIT) == 1)
		continue;
	if (send(control_fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT) == 1)
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ control_fd, POLLIN }, 1, FLUSH_MS));
}
