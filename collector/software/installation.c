#include "collector/software/installation.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct td_error *td_find_own_file(const char *name, char *ret_folder)
{
	char home[PATH_MAX] = "";
	if (readlink("/proc/self/exe", home, sizeof(home) - 1) < 0)
		return td_error_os("cannot read /proc/self/exe");
	*strrchr(home, '/') = '\0';

	static const char *const places[] = { "", "/../lib/tracedepot" };
	for (size_t i = 0; i < TD_COUNT(places); i++) {
		char path[2 * PATH_MAX];
		snprintf(path, sizeof(path), "%s%s/%s", home, places[i], name);
		if (access(path, R_OK) < 0)
			continue;
		*strrchr(path, '/') = '\0';
		return realpath(path, ret_folder) ? NULL : td_error_os("cannot resolve '%s'", path);
	}
	return td_error_new(
		TD_UNAVAILABLE,
		"%s is missing: copy it from the build to '%s', or to ../lib/tracedepot from there",
		name, home);
}
