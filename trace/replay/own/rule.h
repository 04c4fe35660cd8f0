// Which paths and names are a project's own: the tables in foreign.c, and the project's patterns.
// It needs no index, so a recorder chooses source files by it too.
#pragma once

#include "trace/bundle/bundle.h"

enum td_ownership {
	TD_FOREIGN,
	TD_PRESUMED_OWN,
	TD_DECLARED_OWN, // by a pattern of the project
};

// It borrows the bundle, and the path that it learnt.
struct td_own_rule {
	const struct td_project *project;
	bool has_built_module; // an own one that no package manager installed
	const char *go_runtime;
};

struct td_own_rule td_own_rule_for(const struct td_bundle *bundle);

// Go's standard library may lie anywhere. The rule knows where once it has learnt the path of this
// file of it. Any other path is ignored.
#define TD_GO_RUNTIME_FILE "runtime/proc.go"
void td_own_rule_learn(struct td_own_rule *rule, const char *file);

enum td_ownership td_own_rule_module(const struct td_own_rule *rule, const char *path);
enum td_ownership td_own_rule_file(const struct td_own_rule *rule, const char *path);
// For code without source lines.
enum td_ownership td_own_rule_function(const char *name);
