// Names need not be paths of this host. The build may have been elsewhere, or have rewritten them
// with -ffile-prefix-map, -trimpath or --remap-path-prefix. A namesake must not be taken for such a
// file, so no name is matched alone: one mapping has to explain most of a module's names.
#include "collector/project/locate.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

// Only so many names are asked, as each costs a look-up for every mapping.
#define MAX_VOTERS 64
#define MAX_PREFIXES 256

// As a prefix, it stands for the compilation folder of each file.
#define OWN_FOLDER NULL

// Puts a folder of the tree in the place of a prefix.
struct mapping {
	const char *prefix, *base;
	size_t found;
};

struct ballot {
	const struct td_tree *tree;
	TD_VEC(const struct td_named_file *) voters;
	struct mapping best;
	bool is_tied;
};

// A file that is where its name says, though outside the tree, is no other.
static bool is_displaced(const struct td_named_file *file)
{
	return !file->real_path && (*file->path != '/' || access(file->path, F_OK) < 0);
}

// NULL if the mapping does not apply.
static const char *strip(const struct mapping *mapping, const struct td_named_file *file)
{
	if (mapping->prefix == OWN_FOLDER)
		return file->folder_bytes ? file->path + file->folder_bytes : NULL;
	const char *rest = file->path + strlen(mapping->prefix);
	return td_starts_with(file->path, mapping->prefix) && *rest != '/' ? rest : NULL;
}

static char *apply(const struct td_tree *tree, const struct mapping *mapping,
		   const struct td_named_file *file)
{
	const char *rest = strip(mapping, file);
	TD_AUTO_FREE char *path = rest ? td_format("%s/%s", mapping->base, rest) : NULL;
	return path ? td_tree_resolve(tree, path, file->is_declared_own) : NULL;
}

static bool agree(const struct ballot *ballot, const struct mapping *a, const struct mapping *b)
{
	td_vec_each (voter, &ballot->voters) {
		TD_AUTO_FREE char *x = apply(ballot->tree, a, *voter);
		TD_AUTO_FREE char *y = apply(ballot->tree, b, *voter);
		if (x && y && strcmp(x, y) != 0)
			return false;
	}
	return true;
}

// Shorter prefixes come first, and win a tie: they leave more of a name to match.
static void try_prefix(struct ballot *ballot, const char *prefix)
{
	td_vec_each (base, &ballot->tree->bases.list) {
		struct mapping mapping = { prefix, *base };
		size_t asked = 0;
		td_vec_each (voter, &ballot->voters) {
			TD_AUTO_FREE char *path = apply(ballot->tree, &mapping, *voter);
			asked += strip(&mapping, *voter) != NULL;
			mapping.found += path != NULL;
		}
		// A relative name that matches whole needs no others to vouch for it.
		bool needs_majority = prefix == OWN_FOLDER || *prefix;
		if (!mapping.found || (needs_majority && 2 * mapping.found < asked))
			continue;
		if (mapping.found > ballot->best.found) {
			ballot->best = mapping;
			ballot->is_tied = false;
		} else if (mapping.found == ballot->best.found && prefix == ballot->best.prefix) {
			ballot->is_tied |= !agree(ballot, &mapping, &ballot->best);
		}
	}
}

static struct td_error *add_prefixes(struct td_names *prefixes, const char *path)
{
	for (const char *end = path; end && prefixes->list.count < MAX_PREFIXES;) {
		TD_AUTO_FREE char *prefix = NULL;
		TD_TRY_ALLOC(prefix, strndup(path, (size_t)(end - path)));
		TD_TRY(td_names_intern(prefixes, prefix, &(uint32_t){ 0 }));
		end = strchr(end, '/');
		end = end ? end + 1 : NULL;
	}
	return NULL;
}

static void ballot_deinit(struct ballot *ballot)
{
	td_vec_free(&ballot->voters);
}

struct td_error *td_named_files_locate(struct td_named_files *files, const struct td_tree *tree)
{
	size_t in_place = 0, displaced = 0, seen = 0;
	td_vec_each (file, &files->list) {
		if (*file->path == '/')
			file->real_path = td_tree_resolve(tree, file->path, file->is_declared_own);
		in_place += file->real_path != NULL;
		displaced += is_displaced(file);
	}
	TD_CLEANUP(ballot_deinit) struct ballot ballot = { tree };
	TD_CLEANUP(td_names_deinit) struct td_names prefixes = { 0 };
	size_t step = displaced / MAX_VOTERS + 1;
	td_vec_each (file, &files->list) {
		if (!is_displaced(file) || seen++ % step)
			continue;
		TD_TRY(td_vec_push(&ballot.voters, file));
		TD_TRY(add_prefixes(&prefixes, file->path));
	}
	td_vec_each (prefix, &prefixes.list)
		try_prefix(&ballot, *prefix);
	try_prefix(&ballot, OWN_FOLDER);

	// In a module that was built here, what is displaced came from another's library.
	if (ballot.is_tied || ballot.best.found * step <= in_place)
		return NULL;
	td_vec_each (file, &files->list)
		if (is_displaced(file))
			file->real_path = apply(tree, &ballot.best, file);
	return NULL;
}
