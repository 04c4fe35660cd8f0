// Where a system keeps its files. Which code is the user's own is decided in trace/replay/own.h.
#pragma once

#include "base/text.h"

// Whether a module or a source file lies where the system keeps its libraries and headers.
static inline bool td_is_system_path(const char *path)
{
	static const char *const prefixes[] = {
		"/lib/",       "/lib32/",	"/lib64/", "/usr/lib/",	 "/usr/lib32/",
		"/usr/lib64/", "/usr/include/", "[vdso]",  "linux-vdso",
	};
	for (size_t i = 0; i < TD_COUNT(prefixes); i++)
		if (td_starts_with(path, prefixes[i]))
			return true;
	return false;
}

// Also a shell or a tool that a test runs, of which nobody expects source lines.
static inline bool td_is_installed_path(const char *path)
{
	return td_is_system_path(path) || td_starts_with(path, "/usr/") ||
	       td_starts_with(path, "/bin/") || td_starts_with(path, "/sbin/");
}
