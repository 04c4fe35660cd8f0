#include "trace/replay/own/patterns.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"

// A path is tried from and up to each of its slashes, so the time is quadratic in this.
#define MAX_DEPTH 64

struct td_located_path td_path_locate(const char *root, const char *path)
{
	size_t length = root ? strlen(root) : 0;
	while (length && root[length - 1] == '/')
		length--;
	bool is_inside = length && strncmp(path, root, length) == 0 && path[length] == '/';
	return (struct td_located_path){ path, is_inside ? path + length + 1 : path };
}

// As td_pattern_match(), from the start of `text` only.
static size_t match_start(const char *pattern, const char *text)
{
	int flags = strstr(pattern, "**") ? 0 : FNM_PATHNAME;
	if (fnmatch(pattern, text, flags | FNM_LEADING_DIR) != 0)
		return 0;
	char start[PATH_MAX];
	size_t length = strlen(text);
	memcpy(start, text, length + 1);
	while (length && fnmatch(pattern, start, flags) != 0) {
		const char *slash = memrchr(start, '/', length);
		length = slash ? (size_t)(slash - start) : 0;
		start[length] = '\0';
	}
	return length;
}

size_t td_pattern_match(const char *pattern, struct td_located_path path)
{
	bool is_anchored = *pattern == '/' || td_starts_with(pattern, "./");
	const char *from = *pattern == '/' ? path.whole : path.inner;
	while (td_starts_with(pattern, "./") || td_starts_with(pattern, "**/"))
		pattern = strchr(pattern, '/') + 1;
	char bare[PATH_MAX];
	size_t length = strlen(pattern), longest = 0;
	while (length && pattern[length - 1] == '/')
		length--;
	if (!length || length >= sizeof(bare) || strlen(path.whole) >= PATH_MAX)
		return 0;
	*(char *)mempcpy(bare, pattern, length) = '\0';

	for (int depth = 0; depth < MAX_DEPTH; depth++) {
		size_t matched = *from == '/' && *bare != '/' ? 0 : match_start(bare, from);
		if (matched)
			longest = TD_MAX(longest, (size_t)(from - path.whole) + matched);
		from = strchr(from, '/');
		if (!from++ || is_anchored)
			break;
	}
	return longest;
}
