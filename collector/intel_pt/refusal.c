#include "collector/intel_pt/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/number.h"
#include "base/text.h"

// Enough for the first processor. The kernel makes up the text of each other one as it is read.
#define CPUINFO_BYTES 4096
// For each CPU: enough for several recordings at once.
#define ADVISED_LOCK_BYTES (32UL << 20)

struct td_error *td_pt_explain_absence(const struct td_pt_system *system)
{
	TD_AUTO_FREE char *path = NULL;
	TD_TRY_ALLOC(path, td_format("%s/cpuinfo", system->proc_root));
	TD_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char cpuinfo[CPUINFO_BYTES] = "";
	if (fd >= 0 && read(fd, cpuinfo, sizeof(cpuinfo) - 1) > 0 &&
	    !strstr(cpuinfo, "GenuineIntel"))
		return td_error_new(TD_UNAVAILABLE,
				    "this CPU is not Intel's, so it has no Intel PT");
	if (strstr(cpuinfo, " intel_pt"))
		return td_error_new(
			TD_UNAVAILABLE,
			"this CPU has Intel PT, but %s shows no intel_pt device; mount sysfs, or boot a kernel with CONFIG_PERF_EVENTS and CONFIG_CPU_SUP_INTEL",
			system->sys_root);
	if (strstr(cpuinfo, " hypervisor"))
		return td_error_new(
			TD_UNAVAILABLE,
			"this virtual machine is not given Intel PT, as a bare-metal host would be");
	return td_error_new(TD_UNAVAILABLE, "this CPU has no Intel PT, which came with Broadwell");
}

// Levels over 2 are Debian's and Ubuntu's own. They ask for CAP_SYS_ADMIN, and not CAP_PERFMON.
static struct td_error *explain_denial(const struct td_pt_system *system, pid_t tid)
{
	bool is_by_kernel = errno == EACCES; // a seccomp filter says EPERM or ENOSYS
	int64_t level = td_pt_paranoia(system);
	int needed = tid < 0 ? 0 : 2;
	if (is_by_kernel && level > needed)
		return td_error_new(
			TD_FORBIDDEN,
			"kernel.perf_event_paranoid is %ld, which forbids tracing %s; run 'sudo sysctl kernel.perf_event_paranoid=%d' on the host, or record as root%s",
			level, tid < 0 ? "the kernel" : "a program", needed,
			level > 2 ? " (CAP_PERFMON is not enough at this level)" : "");
	if (tid > 0)
		return td_error_new(
			TD_FORBIDDEN,
			"not allowed to trace thread %d; record as the user that it runs as, or as root",
			tid);
	return td_error_new(
		TD_FORBIDDEN,
		"a security policy forbids perf_event_open; allow it in the seccomp profile, as 'docker run --cap-add %s' does",
		level > 2 ? "SYS_ADMIN" : "PERFMON");
}

struct td_error *td_pt_explain_few_files(void)
{
	return td_error_new(
		TD_UNAVAILABLE,
		"Intel PT needs more open files than the limit of %d; raise it, as with 'sudo prlimit --pid $$ --nofile=65536'",
		getdtablesize());
}

struct td_error *td_pt_explain_event(const struct td_pt_system *system, pid_t tid)
{
	switch (errno) {
	case EACCES:
	case EPERM:
	case ENOSYS:
		return explain_denial(system, tid);
	case ESRCH:
		return td_error_new(TD_NOT_FOUND, "thread %d has ended", tid);
	case EBUSY:
		return td_error_new(
			TD_CONFLICT,
			"Intel PT is busy; stop the other tracer, or the profiler that uses branch records (LBR), such as perf record");
	case EMFILE:
		return td_pt_explain_few_files();
	default:
		return td_error_os("the kernel refused to set up tracing");
	}
}

struct td_error *td_pt_explain_mapping(uint64_t bytes)
{
	int cause = errno;
	struct td_size_text size = td_format_size(bytes);
	if (cause == EPERM)
		return td_error_new(
			TD_NO_MEMORY,
			"Intel PT's buffers of %s are over the limit on locked memory (ulimit -l); run 'sudo sysctl kernel.perf_event_mlock_kb=%lu'",
			size.text, TD_MAX(2 * bytes, ADVISED_LOCK_BYTES) >> 10);
	if (cause == ENOMEM)
		return td_error_new(
			TD_NO_MEMORY,
			"the kernel has no memory for a buffer of %s; choose a smaller buffer size",
			size.text);
	errno = cause;
	return td_error_os("cannot map a buffer of %s", size.text);
}
