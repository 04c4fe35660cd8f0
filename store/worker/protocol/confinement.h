// What can confine a worker on this host. The worker applies it, and the daemon warns of the rest.
#pragma once

#include <stdbool.h>

// A sanitizer maps terabytes of shadow memory, which would count against any limit.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define TD_SANITIZED 1
#elif defined(__has_feature)
#define TD_SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define TD_SANITIZED 0
#endif

// Less than 1 without Landlock.
long td_landlock_version(void);
bool td_sandbox_has_landlock(void);
bool td_sandbox_has_seccomp(void);
