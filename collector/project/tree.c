#include "collector/project/tree.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define CMAKE_SOURCE_KEY "CMAKE_HOME_DIRECTORY:INTERNAL="

static const char *const checkout_marks[] = { ".git", ".hg", ".jj", ".svn", NULL };
static const char *const cmake_marks[] = { "CMakeCache.txt", NULL };
static const char *const build_marks[] = {
	"CMakeLists.txt", "Makefile",	"GNUmakefile", "configure", "configure.ac", "meson.build",
	"MODULE.bazel",	  "Cargo.toml", "go.mod",      "go.work",   NULL,
};

// What follows the folder and its slash, or NULL for a path outside it.
static const char *path_below(const char *folder, const char *path)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
	return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

// "/" is the empty string here.
static bool go_up(char *folder)
{
	char *slash = strrchr(folder, '/');
	if (slash)
		*slash = '\0';
	return *folder;
}

static bool has_mark(const char *folder, const char *const *marks)
{
	for (; *marks; marks++) {
		TD_AUTO_FREE char *path = td_format("%s/%s", folder, *marks);
		if (path && access(path, F_OK) == 0)
			return true;
	}
	return false;
}

// Whether it holds more than one project, as /tmp and the home folder do.
static bool is_shared(const char *folder)
{
	TD_AUTO_FREE char *home = realpath(getenv("HOME") ?: "/", NULL);
	struct stat status;
	return !*folder || !folder[1] || stat(folder, &status) < 0 || status.st_mode & S_ISVTX ||
	       (home && (td_text_equal(home, folder) || path_below(folder, home)));
}

// Each of these sets `root` and returns true, or leaves it undefined.

static bool find_nearest(const char *start, const char *const *marks, char root[PATH_MAX])
{
	snprintf(root, PATH_MAX, "%s", start);
	// A container's checkout may be its home folder.
	while (!has_mark(root, marks))
		if (is_shared(root) || !go_up(root))
			return false;
	return root[1];
}

static bool find_cmake_source(const char *start, char root[PATH_MAX])
{
	if (!find_nearest(start, cmake_marks, root))
		return false;
	TD_AUTO_FREE char *path = td_format("%s/%s", root, *cmake_marks), *line = NULL;
	struct stat status;
	FILE *cache =
		path && !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
	if (!cache)
		return false;
	bool is_found = false;
	for (size_t size = 0; !is_found && getline(&line, &size, cache) > 0;)
		is_found = td_starts_with(line, CMAKE_SOURCE_KEY);
	fclose(cache);
	if (!is_found)
		return false;
	line[strcspn(line, "\r\n")] = '\0';
	TD_AUTO_FREE char *source = realpath(line + strlen(CMAKE_SOURCE_KEY), NULL);
	return source && (find_nearest(source, checkout_marks, root) ||
			  find_nearest(source, build_marks, root));
}

// A tree's subfolders have build files too, so the outermost counts.
static bool find_outermost_build(const char *start, char root[PATH_MAX])
{
	char folder[PATH_MAX];
	snprintf(folder, sizeof(folder), "%s", start);
	bool is_found = false;
	for (; !is_shared(folder); go_up(folder)) {
		if (has_mark(folder, build_marks)) {
			memcpy(root, folder, sizeof(folder));
			is_found = true;
		}
	}
	return is_found;
}

static bool find_marked(const char *start, char root[PATH_MAX])
{
	return *start && (find_nearest(start, checkout_marks, root) ||
			  find_cmake_source(start, root) || find_outermost_build(start, root));
}

static bool find_root(const char *working, const char *built, char root[PATH_MAX])
{
	if (find_marked(working, root) || find_marked(built, root))
		return true;
	bool runs_below_program = !is_shared(built) && path_below(built, working);
	snprintf(root, PATH_MAX, "%s", runs_below_program ? built : working);
	return *root && root[1];
}

static struct td_error *add_bases(struct td_tree *tree, char *folder)
{
	for (; path_below(tree->root, folder); go_up(folder))
		TD_TRY(td_names_intern(&tree->bases, folder, &(uint32_t){ 0 }));
	return NULL;
}

struct td_error *td_tree_find(const char *root, const char *directory, const char *program,
			      struct td_tree *tree)
{
	char working[PATH_MAX], built[PATH_MAX], found[PATH_MAX];
	if (!realpath(directory, working))
		*working = '\0';
	snprintf(built, sizeof(built), "%s", program ?: "");
	go_up(built);
	if (root ? !realpath(root, found) : !find_root(working, built, found))
		return NULL;
	TD_TRY_ALLOC(tree->root, strdup(found));
	TD_TRY(td_names_intern(&tree->bases, found, &(uint32_t){ 0 }));
	TD_TRY(add_bases(tree, working));
	return add_bases(tree, built);
}

void td_tree_deinit(struct td_tree *tree)
{
	free(tree->root);
	td_names_deinit(&tree->bases);
}

char *td_tree_resolve(const struct td_tree *tree, const char *path, bool allows_hidden)
{
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;
	TD_AUTO_FREE char *real = realpath(path, NULL);
	const char *inner = real ? path_below(tree->root, real) : NULL;
	if (!inner || (!allows_hidden && (*inner == '.' || strstr(inner, "/."))))
		return NULL;
	return TD_TAKE(real);
}
