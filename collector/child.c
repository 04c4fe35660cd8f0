#include "collector/child.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mask.h"
#include "base/text.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define CANNOT_EXECUTE 126
// As much as the kernel reads to tell a file's format.
#define HEAD_BYTES 256

static struct td_error *cannot_run(const char *program, int cause)
{
	TD_AUTO_FREE char *shown = NULL;
	TD_TRY_ALLOC(shown, td_masked(program));
	return td_error_new(cause == ENOENT || cause == ENOTDIR ? TD_NO_PROGRAM : TD_CANNOT_RUN,
			    "cannot run '%s': %s", shown, strerrordesc_np(cause));
}

// Returns an errno value. A relative path lies in `directory`, if there is one.
static int try_program(const char *directory, const char *path, char **ret)
{
	TD_AUTO_FREE char *base = directory && *path != '/' ? realpath(directory, NULL) : NULL;
	TD_AUTO_FREE char *full = base ? td_format("%s/%s", base, path) : strdup(path);
	struct stat st;
	if (!full || stat(full, &st) < 0 || access(full, X_OK) < 0)
		return errno;
	if (!S_ISREG(st.st_mode))
		return S_ISDIR(st.st_mode) ? EISDIR : EACCES;
	*ret = TD_TAKE(full);
	return 0;
}

struct td_error *td_program_search(const char *directory, const char *name, char **ret)
{
	if (strchr(name, '/')) {
		int cause = try_program(directory, name, ret);
		return cause ? cannot_run(name, cause) : NULL;
	}
	bool is_denied = false;
	for (const char *folder = getenv("PATH") ?: DEFAULT_PATH, *end = folder; *name && *end;
	     folder = end + 1) {
		end = strchrnul(folder, ':');
		TD_AUTO_FREE char *path = NULL;
		TD_TRY_ALLOC(path, end > folder ?
					   td_format("%.*s/%s", (int)(end - folder), folder, name) :
					   td_format("./%s", name));
		int cause = try_program(directory, path, ret);
		if (!cause)
			return NULL;
		is_denied |= cause == EACCES;
	}
	if (is_denied)
		return cannot_run(name, EACCES);
	// It may be a shell's NAME=VALUE.
	TD_AUTO_FREE char *shown = NULL;
	TD_TRY_ALLOC(shown, td_masked(name));
	return td_error_new(TD_NO_PROGRAM, "cannot run '%s': it is not in PATH%s", shown,
			    *name && access(name, F_OK) == 0 ? "; put ./ before it" : "");
}

// A command must not see the recorder's token or, if a daemon starts it, that daemon's settings
// and credentials. A user's AWS_ and PG variables are meant for the command.
static bool is_withheld(const struct td_collect_config *config, const char *variable)
{
	if (!config->detached)
		return td_starts_with(variable, "TRACEDEPOT_TOKEN=");
	return td_starts_with(variable, "TRACEDEPOT_") || td_starts_with(variable, "AWS_") ||
	       td_starts_with(variable, "PG");
}

// Whether it is text that the kernel will not run. Like a shell, this goes by the first line.
static bool needs_shell(const char *path)
{
	char head[HEAD_BYTES + 1] = "";
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, head, HEAD_BYTES);
	if (size < 0 || td_starts_with(head, ELFMAG))
		return false;
	size_t length = strcspn(head, "\n");
	if (td_starts_with(head, "#!"))
		return 2 + strspn(head + 2, " \t") == length;
	return head[length] || length == (size_t)size;
}

// As execvp() does.
static struct td_error *use_shell(struct td_child *command, struct td_launch *launch)
{
	command->script = TD_TAKE(command->path);
	TD_TRY_ALLOC(command->path, strdup(_PATH_BSHELL));
	TD_TRY(td_vec_push(&command->shell_words, command->path));
	TD_TRY(td_vec_push(&command->shell_words, command->script));
	for (char *const *word = launch->argv + 1; *word; word++)
		TD_TRY(td_vec_push(&command->shell_words, *word));
	TD_TRY(td_vec_push(&command->shell_words, NULL));
	launch->path = command->path;
	launch->argv = command->shell_words.items;
	return NULL;
}

struct td_error *td_child_init(struct td_child *command, const struct td_collect_config *config,
			       struct td_launch *ret)
{
	*command = (struct td_child){ .detached = config->detached,
				      .leaves_session = config->leaves_session,
				      .process_group = config->process_group,
				      .gate_fd = -1,
				      .streams = { -1, -1 } };
	if (config->inheritance)
		command->inheritance = *config->inheritance;
	struct stat st;
	if (config->directory && (stat(config->directory, &st) < 0 || !S_ISDIR(st.st_mode)))
		return td_error_new(TD_BAD_ARGUMENT,
				    "there is no folder '%s' to run the command in",
				    config->directory);
	TD_TRY(td_program_search(config->directory, config->command[0], &command->path));
	for (char **variable = environ; *variable; variable++) {
		if (!is_withheld(config, *variable))
			TD_TRY(td_vec_push(&command->environment, *variable));
	}
	TD_TRY(td_vec_push(&command->environment, NULL));
	*ret = (struct td_launch){ command->path, config->command, command->environment.items };
	return needs_shell(command->path) ? use_shell(command, ret) : NULL;
}

void td_child_dismiss(struct td_child *command)
{
	if (command->pid) {
		td_child_signal(command, SIGKILL);
		TEMP_FAILURE_RETRY(waitpid(command->pid, NULL, 0));
	}
	td_closep(&command->gate_fd);
	command->pid = 0;
	command->gate_fd = command->streams[0] = command->streams[1] = -1;
}

void td_child_deinit(struct td_child *command)
{
	td_child_dismiss(command);
	td_vec_free(&command->environment);
	td_vec_free(&command->shell_words);
	free(command->script);
	free(command->path);
}

// This and run_child() follow the fork of a threaded process: system calls only.
static bool detach(void)
{
	int null = open("/dev/null", O_RDWR);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (dup2(null, fd) < 0)
			return false;
	}
	if (close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0) {
		for (int fd = STDERR_FILENO + 1, end = getdtablesize(); fd < end; fd++)
			fcntl(fd, F_SETFD, FD_CLOEXEC);
	}
	return setsid() >= 0;
}

static bool take_streams(const struct td_child *command)
{
	for (int i = 0; i < (int)TD_COUNT(command->streams); i++)
		if (command->streams[i] >= 0 && dup2(command->streams[i], STDOUT_FILENO + i) < 0)
			return false;
	return true;
}

static _Noreturn void run_child(const struct td_child *command, const struct td_launch *launch,
				const char *directory, int gate_fd)
{
	bool is_ready = (!command->detached || detach()) && take_streams(command) &&
			(!command->process_group || setpgid(0, command->process_group) == 0) &&
			(!directory || chdir(directory) == 0);
	int cause = errno;
	// If the parent has died before this, the gate does not open.
	if (command->dies_with_parent)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	char go;
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1)
		_exit(CANNOT_EXECUTE);
	if (is_ready) {
		td_inheritance_restore(&command->inheritance);
		execve(launch->path, launch->argv, launch->envp);
		cause = errno;
	}
	send(gate_fd, &cause, sizeof(cause), MSG_NOSIGNAL);
	_exit(CANNOT_EXECUTE);
}

struct td_error *td_child_hold(struct td_child *command, const struct td_launch *launch,
			       const char *directory)
{
	TD_AUTO_CLOSE int out = command->streams[0], errors = command->streams[1];
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return td_error_os("cannot start the command");
	command->gate_fd = ends[0];
	TD_AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return td_error_os("cannot start the command");
	if (pid == 0) {
		close(ends[0]);
		run_child(command, launch, directory, theirs);
	}
	command->pid = pid;
	command->stand_in = launch->path == command->path ? NULL : launch->path;
	return NULL;
}

struct td_error *td_child_release(struct td_child *command)
{
	if (command->leaves_session && setsid() < 0)
		return td_error_os("cannot leave the command's session");
	// The exec closes the other end.
	TD_AUTO_CLOSE int gate = td_take_fd(&command->gate_fd);
	if (send(gate, "", 1, MSG_NOSIGNAL) < 0)
		return td_error_os("the command ended before it began");
	int cause = 0;
	size_t size = 0;
	TD_TRY(td_read_all(gate, &cause, sizeof(cause), &size));
	if (size && command->stand_in)
		return td_error_new(TD_UNAVAILABLE,
				    "cannot start '%s', which records the command: %s",
				    command->stand_in, strerrordesc_np(cause));
	return size ? cannot_run(command->path, cause) : NULL;
}

void td_child_signal(const struct td_child *command, int signal)
{
	// The group does not exist until the child has made it.
	if (command->pid && (!command->detached || kill(-command->pid, signal) < 0))
		kill(command->pid, signal);
}

bool td_child_is_stopped(const struct td_child *command)
{
	siginfo_t stop = { 0 };
	return command->pid &&
	       waitid(P_PID, (id_t)command->pid, &stop, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
	       stop.si_pid;
}

bool td_child_wait_status(const struct td_child *command, int *ret)
{
	siginfo_t end = { 0 };
	if (!command->pid ||
	    waitid(P_PID, (id_t)command->pid, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || !end.si_pid)
		return false;
	if (end.si_code == CLD_EXITED)
		*ret = W_EXITCODE(end.si_status, 0);
	else
		*ret = end.si_status | (end.si_code == CLD_DUMPED ? WCOREFLAG : 0);
	return true;
}
