#include "collector/project/project.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/text.h"
#include "collector/project/sources.h"

#define MAX_PATTERN_BYTES 1024

void td_project_options_deinit(struct td_project_options *options)
{
	td_vec_free(&options->own);
	td_vec_free(&options->not_own);
}

struct td_error *td_project_check_pattern(const char *pattern)
{
	if (pattern[strspn(pattern, "./")] && strlen(pattern) <= MAX_PATTERN_BYTES &&
	    *pattern != '~' && !td_starts_with(pattern, "../"))
		return NULL;
	return td_error_new(
		TD_BAD_ARGUMENT,
		"'%.100s' is no pattern of a path; give one such as third_party, ./src/gen, '*.pb.cc' or /opt/lib",
		pattern);
}

struct td_error *td_project_check_root(const char *root)
{
	struct stat status;
	if (!root || (stat(root, &status) == 0 && S_ISDIR(status.st_mode)))
		return NULL;
	return td_error_new(TD_BAD_ARGUMENT, "the source root '%.200s' is not a folder", root);
}

static struct td_error *copy_patterns(const struct td_pattern_list *patterns,
				      struct td_word_list *copies)
{
	TD_TRY(td_vec_reserve(copies, patterns->count));
	for (; copies->count < patterns->count; copies->count++)
		TD_TRY_ALLOC(copies->items[copies->count], strdup(patterns->items[copies->count]));
	return NULL;
}

// A script may have run it, so it need not be the command.
static const char *find_program(const struct td_bundle *bundle)
{
	struct td_own_rule rule = td_own_rule_for(bundle);
	td_vec_each (module, &bundle->modules) {
		const char *path = module->system_path;
		if (*path == '/' && !strstr(td_base_name(path), ".so") &&
		    td_own_rule_module(&rule, path) != TD_FOREIGN)
			return path;
	}
	return NULL;
}

struct td_error *td_project_attach(const struct td_project_options *options,
				   const struct td_collect_config *config, const char *folder,
				   struct td_bundle *bundle)
{
	struct td_project *project = &bundle->attachments.project;
	TD_TRY(copy_patterns(&options->own, &project->own));
	TD_TRY(copy_patterns(&options->not_own, &project->not_own));
	if (config->kernel && !options->root)
		return NULL;
	TD_AUTO_FREE char *directory = NULL;
	TD_TRY_ALLOC(directory, config->pid ? td_format("/proc/%" PRIu64 "/cwd", config->pid) :
					      strdup(config->directory ?: "."));
	TD_CLEANUP(td_tree_deinit) struct td_tree tree = { 0 };
	TD_TRY(td_tree_find(options->root, directory, find_program(bundle), &tree));
	if (!tree.root)
		return NULL;
	TD_TRY_ALLOC(project->root, strdup(tree.root));
	TD_CLEANUP(td_error_freep)
	struct td_error *err =
		options->omits_source ? NULL : td_sources_keep(&tree, folder, bundle);
	if (!err)
		return NULL;
	return td_warn(&bundle->warnings, "source-not-kept", "some source files were not kept: %s",
		       err->message);
}
