#include "trace/replay/own/rule.h"

#include <fnmatch.h>

#include "trace/bundle/system_path.h"
#include "trace/replay/own/foreign.h"
#include "trace/replay/own/patterns.h"

static bool is_listed(const char *const *patterns, struct td_located_path path)
{
	while (*patterns && !td_pattern_match(*patterns, path))
		patterns++;
	return *patterns;
}

// A program holds the code of many folders, wherever it was put. So `--not-own tests` must not
// take in the library that is linked into tests/run.
static size_t deepest_match(const struct td_word_list *patterns, struct td_located_path path,
			    bool is_program)
{
	size_t deepest = 0;
	td_vec_each (pattern, patterns) {
		size_t length = td_pattern_match(*pattern, path);
		if (!is_program || **pattern == '/' || !path.whole[length])
			deepest = TD_MAX(deepest, length);
	}
	return deepest;
}

// TD_PRESUMED_OWN if the project says nothing.
static enum td_ownership ask_project(const struct td_project *project, struct td_located_path path,
				     bool is_program)
{
	size_t own = deepest_match(&project->own, path, false);
	size_t not_own = deepest_match(&project->not_own, path, is_program);
	if (own > not_own)
		return TD_DECLARED_OWN;
	return not_own ? TD_FOREIGN : TD_PRESUMED_OWN;
}

enum td_ownership td_own_rule_module(const struct td_own_rule *rule, const char *path)
{
	struct td_located_path located = td_path_locate(rule->project->root, path);
	bool is_program = !strstr(td_base_name(path), ".so");
	enum td_ownership declared = ask_project(rule->project, located, is_program);
	if (declared != TD_PRESUMED_OWN)
		return declared;
	if (td_is_system_path(path) || is_listed(td_foreign_modules, located) ||
	    (rule->has_built_module && is_listed(td_installed_modules, located)))
		return TD_FOREIGN;
	return TD_PRESUMED_OWN;
}

struct td_own_rule td_own_rule_for(const struct td_bundle *bundle)
{
	struct td_own_rule rule = { &bundle->attachments.project, .has_built_module = true };
	td_vec_each (module, &bundle->modules) {
		// The kernel and generated code have names in brackets.
		if (*module->system_path != '[' && td_own_rule_module(&rule, module->system_path))
			return rule;
	}
	rule.has_built_module = false;
	return rule;
}

void td_own_rule_learn(struct td_own_rule *rule, const char *file)
{
	if (td_text_equal(file, TD_GO_RUNTIME_FILE) ||
	    td_ends_with(file, "/src/" TD_GO_RUNTIME_FILE))
		rule->go_runtime = file;
}

static bool starts_with_go_package(const char *text, const char *separators)
{
	size_t length = strcspn(text, separators);
	for (const char *const *name = td_go_packages; *name && text[length]; name++)
		if (strlen(*name) == length && td_starts_with(text, *name))
			return true;
	return false;
}

// With -trimpath, nothing precedes a package's name.
static bool is_in_go_library(const struct td_own_rule *rule, const char *path)
{
	if (!rule->go_runtime)
		return false;
	size_t length = strlen(rule->go_runtime) - strlen(TD_GO_RUNTIME_FILE);
	return strncmp(path, rule->go_runtime, length) == 0 &&
	       starts_with_go_package(path + length, "/");
}

enum td_ownership td_own_rule_file(const struct td_own_rule *rule, const char *path)
{
	struct td_located_path located = td_path_locate(rule->project->root, path);
	enum td_ownership declared = ask_project(rule->project, located, false);
	if (declared != TD_PRESUMED_OWN)
		return declared;
	if (td_is_system_path(path) || is_in_go_library(rule, path) ||
	    is_listed(td_foreign_files, located))
		return TD_FOREIGN;
	return TD_PRESUMED_OWN;
}

enum td_ownership td_own_rule_function(const char *name)
{
	for (const char *const *pattern = td_foreign_functions; *pattern; pattern++)
		if (fnmatch(*pattern, name, 0) == 0)
			return TD_FOREIGN;
	// In "go.example.org/shop.Total", "go" is no package.
	const char *slash = strchr(name, '/');
	bool has_path = slash && slash < name + strcspn(name, "[(");
	return starts_with_go_package(name, has_path ? "/" : ".") ? TD_FOREIGN : TD_PRESUMED_OWN;
}
