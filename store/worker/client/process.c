#include "store/worker/client/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "store/worker/protocol/channel.h"

// The rest of the daemon's environment may hold secrets.
static const char *const inherited[] = {
	"LD_LIBRARY_PATH=", "LD_PRELOAD=",   "ASAN_OPTIONS=",
	"LSAN_OPTIONS=",    "TSAN_OPTIONS=", "UBSAN_OPTIONS=",
};

static void choose_environment(char **ret)
{
	for (size_t i = 0; i < TD_COUNT(inherited); i++) {
		char **entry = environ;
		while (*entry && !td_starts_with(*entry, inherited[i]))
			entry++;
		if (*entry)
			*ret++ = *entry;
	}
	*ret = NULL;
}

// Returns an errno value.
static int spawn(int channel_fd, pid_t *ret)
{
	TD_CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	if (posix_spawn_file_actions_adddup2(&files, channel_fd, TD_WORKER_FD) ||
	    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0) ||
	    posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO) ||
	    posix_spawn_file_actions_addclosefrom_np(&files, TD_WORKER_FD + 1))
		return ENOMEM;

	// Ctrl-C and systemd signal the whole group. The daemon decides when its workers end, or
	// a shutdown would look like a crash.
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGHUP);
	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGTERM);
	TD_CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

	char *environment[TD_COUNT(inherited) + 1];
	choose_environment(environment);
	// This path leads to the running program even after an upgrade has replaced its file.
	return posix_spawn(ret, "/proc/self/exe", &files, &attributes,
			   (char *[]){ "tracedepot", "worker", NULL }, environment);
}

// The worker reads no input before its first request, so limits set from here are in time.
static struct td_error *set_limits(pid_t pid, uint64_t memory_bytes)
{
	struct rlimit data;
	if (prlimit(pid, RLIMIT_CORE, &(struct rlimit){ 0, 0 }, NULL) < 0 ||
	    getrlimit(RLIMIT_DATA, &data) < 0)
		return td_error_os("cannot limit a worker process");
	if (TD_SANITIZED || !memory_bytes)
		return NULL;
	data.rlim_cur = data.rlim_max = TD_MIN(data.rlim_cur, memory_bytes);
	if (prlimit(pid, RLIMIT_DATA, &data, NULL) < 0)
		return td_error_os("cannot limit a worker process's memory");
	return NULL;
}

struct td_error *td_process_start(uint64_t memory_bytes, pid_t *ret_pid, int *ret_fd)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return td_error_os("cannot start a worker process");
	TD_AUTO_CLOSE int ours = ends[0];
	TD_AUTO_CLOSE int theirs = ends[1];
	pid_t pid;
	int cause = spawn(theirs, &pid);
	if (cause)
		return td_error_new(TD_UNAVAILABLE, "cannot start a worker process: %s",
				    strerrordesc_np(cause));
	struct td_error *err = set_limits(pid, memory_bytes);
	if (err) {
		td_process_stop(pid);
		return err;
	}
	*ret_pid = pid;
	*ret_fd = td_take_fd(&ours);
	return NULL;
}

struct td_error *td_process_explain_death(pid_t pid)
{
	// This does not change the status of a process that is ending already.
	kill(pid, SIGKILL);
	siginfo_t end = { 0 };
	if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)pid, &end, WEXITED | WNOWAIT)) < 0)
		return td_error_os("the worker process has gone");
	if (end.si_code == CLD_EXITED)
		return td_error_new(TD_INTERNAL, "the worker process exited with status %d",
				    end.si_status);
	if (end.si_status == SIGKILL)
		return td_error_new(TD_INTERNAL, "the worker process was killed (SIGKILL), perhaps "
						 "because the server is out of memory");
	const char *name = sigabbrev_np(end.si_status);
	return td_error_new(TD_INTERNAL, "the worker process crashed (SIG%s)", name ? name : "RT");
}

void td_process_stop(pid_t pid)
{
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
}

void td_process_log_sandbox_gaps(void)
{
	if (!td_sandbox_has_landlock())
		td_log(TD_LOG_WARNING, "workers are not kept from other files",
		       td_log_text("missing", "Landlock"));
	if (!td_sandbox_has_seccomp())
		td_log(TD_LOG_WARNING, "workers are not kept from the network or other processes",
		       td_log_text("missing", "seccomp"));
}
