// Patterns of paths, as `record --own` takes them and as the table of foreign code has them.
//
// They have the shell's wildcards, and only "**" matches a slash. One that starts with "/" is
// matched from the top, one with "./" from the project's root, and any other from any folder down.
// A pattern that matches a folder covers all that is in it.
#pragma once

#include <stddef.h>

struct td_located_path {
	const char *whole;
	const char *inner; // what follows the project's root, or the whole of a path outside it
};

// `root` may be NULL.
struct td_located_path td_path_locate(const char *root, const char *path);

// The length of the longest start of the whole path that the pattern matches, or 0.
size_t td_pattern_match(const char *pattern, struct td_located_path path);
