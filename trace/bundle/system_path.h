// Tells the system's code from the program's own.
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
