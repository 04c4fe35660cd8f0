#include "store/worker/protocol/confinement.h"

#include <errno.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

long td_landlock_version(void)
{
	return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

bool td_sandbox_has_landlock(void)
{
	return td_landlock_version() > 0;
}

bool td_sandbox_has_seccomp(void)
{
	// Only a kernel that has filters goes on to read this one.
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) < 0 && errno == EFAULT;
}
