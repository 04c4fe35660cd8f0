#include "service/recording/front.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "service/output/print.h"
#include "service/recording/signals.h"

// After the front's death: the time for the upload, and then for saving what it did not take.
#define UPLOAD_SECONDS 60
#define SAVE_SECONDS 30
// A front that is stopped does not answer.
#define ANSWER_MS 2000

struct message {
	enum { SIGNAL, KEYBOARD_SIGNAL, ECHO, STOP, STATUS } kind;
	int value;
};

static int link_fd = -1; // to the other process
static atomic_bool is_gone, has_echoed, is_overdue, has_command, wants_to_stop;

static void tell(struct message message)
{
	send(link_fd, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
}

// Without the libraries' destructors, which a test runner would have to wait for.
static _Noreturn void end_as(int wait_status)
{
	if (WIFEXITED(wait_status))
		_exit(WEXITSTATUS(wait_status));
	int number = WTERMSIG(wait_status);
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	// The first process of a container cannot kill itself.
	_exit(128 + number);
}

static void forward(int number, bool from_keyboard)
{
	tell((struct message){ from_keyboard ? KEYBOARD_SIGNAL : SIGNAL, number });
}

// Only a key's signal is sure to have reached the command too.
static void ask_to_stop(int number, siginfo_t *info, void *context)
{
	(void)context;
	int saved_errno = errno;
	if (info->si_code == SI_KERNEL)
		tell((struct message){ STOP });
	else
		td_signals_stop_by(number);
	errno = saved_errno;
}

static _Noreturn void run_front(int lost_status)
{
	// Reaps the process in between, and the orphans that a container's first process is handed.
	signal(SIGCHLD, SIG_IGN);
	while (waitpid(-1, NULL, WNOHANG) > 0)
		continue;
	td_signals_divert(forward);
	struct sigaction action;
	if (sigaction(SIGTSTP, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
		sigaction(
			SIGTSTP,
			&(struct sigaction){ .sa_sigaction = ask_to_stop, .sa_flags = SA_SIGINFO },
			NULL);
	struct message message;
	while (TEMP_FAILURE_RETRY(recv(link_fd, &message, sizeof(message), 0)) > 0) {
		if (message.kind == STATUS)
			end_as(message.value);
		if (message.kind == STOP)
			td_signals_stop_by(SIGTSTP);
		else
			tell(message);
	}
	td_print_release();
	td_print(stderr, "tracedepot: the recorder died, and how the command ends is unknown");
	end_as(lost_status);
}

static void note_death(void)
{
	if (atomic_exchange(&is_gone, true))
		return;
	alarm(UPLOAD_SECONDS);
	// Nobody may be left to empty a full pipe.
	if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0) == 0)
		dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
}

static void read_messages(int number)
{
	(void)number;
	int saved_errno = errno;
	struct message message;
	ssize_t size;
	while ((size = recv(link_fd, &message, sizeof(message), MSG_DONTWAIT)) > 0) {
		if (message.kind == ECHO)
			has_echoed = true;
		else if (message.kind == STOP && has_command)
			wants_to_stop = true;
		else if (message.kind == STOP)
			tell(message);
		else
			td_signals_note(message.value, message.kind == KEYBOARD_SIGNAL);
	}
	if (size == 0 || errno != EAGAIN)
		note_death();
	errno = saved_errno;
}

static void count_down(int number)
{
	if (atomic_exchange(&is_overdue, true))
		_exit(EXIT_FAILURE);
	td_signals_note(number, false);
	alarm(SAVE_SECONDS);
}

static void report_exit(int status, void *context)
{
	(void)context;
	tell((struct message){ STATUS, W_EXITCODE(status, 0) });
}

static struct td_error *become_recorder(void)
{
	on_exit(report_exit, NULL);
	// The front waits for its answer to Ctrl-Z.
	signal(SIGTSTP, SIG_IGN);
	struct sigaction action = { .sa_handler = read_messages, .sa_flags = SA_RESTART };
	sigaddset(&action.sa_mask, SIGIO);
	sigaddset(&action.sa_mask, SIGALRM);
	sigaction(SIGIO, &action, NULL);
	action.sa_handler = count_down;
	sigaction(SIGALRM, &action, NULL);
	sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
	if (fcntl(link_fd, F_SETOWN, getpid()) < 0 || fcntl(link_fd, F_SETFL, O_ASYNC) < 0)
		return td_error_os("cannot start the recorder");
	// For what came earlier.
	raise(SIGIO);
	return NULL;
}

struct td_error *td_front_split(int lost_status)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return td_error_os("cannot start the recorder");
	TD_AUTO_CLOSE int fronts = ends[0];
	TD_AUTO_CLOSE int recorders = ends[1];
	pid_t between = fork();
	if (between < 0)
		return td_error_os("cannot start the recorder");
	if (between) {
		close(td_take_fd(&recorders));
		link_fd = td_take_fd(&fronts);
		run_front(lost_status);
	}
	// If this fails, the process in between is the recorder, and reports that.
	pid_t recorder = fork();
	if (recorder > 0)
		_exit(EXIT_SUCCESS);
	TD_CLEANUP(td_error_freep)
	struct td_error *err = recorder ? td_error_os("cannot start the recorder") : NULL;
	link_fd = td_take_fd(&recorders);
	TD_TRY(become_recorder());
	return TD_TAKE(err);
}

// The front runs its handlers before it answers, and cannot answer once it has been sent SIGKILL.
void td_front_catch_up(void)
{
	if (link_fd < 0)
		return;
	sigset_t io, before;
	sigemptyset(&io);
	sigaddset(&io, SIGIO);
	sigprocmask(SIG_BLOCK, &io, &before);
	has_echoed = false;
	tell((struct message){ ECHO });
	while (!has_echoed && !is_gone && poll(&(struct pollfd){ link_fd, POLLIN }, 1, ANSWER_MS))
		read_messages(SIGIO);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

bool td_front_is_gone(void)
{
	return is_gone;
}

pid_t td_front_leave_group(void)
{
	// A group whose leader is outside our pid namespace has no number to join it by.
	pid_t group = getpgrp();
	if (!group || setpgid(0, 0) < 0)
		return 0;
	signal(SIGTTOU, SIG_IGN);
	return group;
}

void td_front_watch_command(bool is_watched)
{
	has_command = is_watched;
	wants_to_stop = false;
}

bool td_front_wants_to_stop(void)
{
	return wants_to_stop;
}

void td_front_follow_stop(void)
{
	if (atomic_exchange(&wants_to_stop, false))
		tell((struct message){ STOP });
}

void td_front_exit_as(int wait_status)
{
	if (link_fd < 0 && WIFEXITED(wait_status))
		exit(WEXITSTATUS(wait_status));
	if (link_fd < 0)
		end_as(wait_status);
	// The front goes by the first status that it gets.
	tell((struct message){ STATUS, wait_status });
	exit(EXIT_SUCCESS);
}
