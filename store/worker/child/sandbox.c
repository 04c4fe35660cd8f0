#include "store/worker/child/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

// Debian 12's headers may end before this right, which came with version 3.
#define ACCESS_TRUNCATE (UINT64_C(1) << 14)
#define FOLDER_ACCESS                                                   \
	(LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | \
	 LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |    \
	 LANDLOCK_ACCESS_FS_REMOVE_FILE | ACCESS_TRUNCATE)

// clang-format off
static const char *const basic_calls[] = {
	// Memory.
	"brk", "madvise", "memfd_create", "mmap", "mprotect", "mremap", "msync", "munmap",
	// Descriptors that are open already.
	"close", "dup", "dup2", "dup3", "fadvise64", "fallocate", "fdatasync", "fstat", "fstatfs",
	"fsync", "ftruncate", "getdents64", "lseek", "pipe2", "poll", "ppoll", "pread64", "preadv",
	"pwrite64", "pwritev", "read", "readv", "recvmsg", "sendmsg", "sync_file_range", "write",
	"writev",
	// The C library's fstat() is one of these, so they cannot be kept from paths.
	"newfstatat", "statx",
	// Threads and signal handlers.
	"exit", "exit_group", "futex", "restart_syscall", "rseq", "rt_sigaction", "rt_sigprocmask",
	"rt_sigreturn", "sched_getaffinity", "sched_yield", "set_robust_list", "sigaltstack",
	// Time, and facts about itself.
	"clock_getres", "clock_gettime", "clock_nanosleep", "getcwd", "getegid", "geteuid", "getgid",
	"getpid", "getrandom", "getrusage", "gettid", "gettimeofday", "getuid", "nanosleep",
	"sysinfo", "time", "uname",
	NULL,
};

// Landlock decides where these work.
static const char *const path_calls[] = {
	"access", "faccessat", "faccessat2", "lstat", "open", "openat", "readlink", "readlinkat",
	"rename", "renameat", "renameat2", "stat", "unlink", "unlinkat",
	NULL,
};
// clang-format on

// Not F_SETOWN, which aims signals at another process.
static const int fcntl_commands[] = { F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL,
				      F_SETFL, F_GETLK,		F_SETLK, F_SETLKW };

static struct td_error *grant(int ruleset_fd, int fd, uint64_t access)
{
	struct landlock_path_beneath_attr rule = { .allowed_access = access, .parent_fd = fd };
	if (fd >= 0 &&
	    syscall(SYS_landlock_add_rule, ruleset_fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
		return td_error_os("cannot add a Landlock rule");
	return NULL;
}

static struct td_error *restrict_files(int folder_fd)
{
	// Version 1 has 13 rights, and the next two add one each. Later ones concern calls that the
	// filter refuses.
	uint64_t known = (UINT64_C(1) << (12 + TD_MIN(td_landlock_version(), 3))) - 1;
	struct landlock_ruleset_attr rights = { .handled_access_fs = known };
	TD_AUTO_CLOSE int ruleset_fd =
		(int)syscall(SYS_landlock_create_ruleset, &rights, sizeof(rights), 0);
	if (ruleset_fd < 0)
		return td_error_os("cannot make a Landlock ruleset");
	TD_TRY(grant(ruleset_fd, folder_fd, FOLDER_ACCESS & known));
	// A sanitizer reads the program to name the functions in a report.
	TD_AUTO_CLOSE int program_fd = TD_SANITIZED ? open("/proc/self/exe", O_PATH) : -1;
	TD_TRY(grant(ruleset_fd, program_fd, LANDLOCK_ACCESS_FS_READ_FILE));
	if (syscall(SYS_landlock_restrict_self, ruleset_fd, 0) < 0)
		return td_error_os("cannot apply a Landlock ruleset");
	return NULL;
}

// These three return a negative errno value, as libseccomp does.
static int allow_all(scmp_filter_ctx filter, const char *const *names)
{
	int status = 0;
	for (; *names && !status; names++)
		status = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
					  seccomp_syscall_resolve_name(*names), 0);
	return status;
}

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
	return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition);
}

static int add_rules(scmp_filter_ctx filter, bool opens_files)
{
	struct scmp_arg_cmp is_self = SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid());
	// A filter cannot see clone3()'s flags. Without it, the C library falls back on clone().
	struct scmp_arg_cmp is_thread = SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD);
	int status = allow_all(filter, basic_calls);
	if (opens_files)
		status = status ?: allow_all(filter, path_calls);
	for (size_t i = 0; i < TD_COUNT(fcntl_commands) && !status; i++)
		status = allow_if(filter, SCMP_SYS(fcntl),
				  SCMP_A1(SCMP_CMP_EQ, (scmp_datum_t)fcntl_commands[i]));
	status = status ?: allow_if(filter, SCMP_SYS(clone), is_thread);
	status = status ?: allow_if(filter, SCMP_SYS(tgkill), is_self);
	// To read its limits, not to set any.
	return status ?: allow_if(filter, SCMP_SYS(prlimit64), SCMP_A2(SCMP_CMP_EQ, 0));
}

static struct td_error *restrict_calls(bool opens_files)
{
	// With ENOSYS, a newer C library falls back on the calls that are listed here.
	scmp_filter_ctx filter;
	TD_TRY_ALLOC(filter, seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
	int status = add_rules(filter, opens_files) ?: seccomp_load(filter);
	seccomp_release(filter);
	errno = -status;
	return status ? td_error_os("cannot apply a seccomp filter") : NULL;
}

struct td_error *td_sandbox_enter(int folder_fd)
{
	if (folder_fd >= 0 && (fchdir(folder_fd) < 0 || setenv("TMPDIR", ".", 1) < 0))
		return td_error_os("cannot enter the worker's folder");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return td_error_os("cannot give up privileges");
	if (td_sandbox_has_landlock())
		TD_TRY(restrict_files(folder_fd));
	return td_sandbox_has_seccomp() ? restrict_calls(folder_fd >= 0 || TD_SANITIZED) : NULL;
}
