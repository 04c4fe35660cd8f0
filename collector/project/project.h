// Gives a recording its project: the root, the patterns of own code, and the source files.
#pragma once

#include "collector/collector.h"

// A recorder keeps less than a bundle may hold, as every kept run sends it.
#define TD_MAX_KEPT_SOURCES 4000
#define TD_MAX_KEPT_SOURCE_BYTES ((uint64_t)64 << 20)

// A TD_VEC.
struct td_pattern_list {
	const char **items;
	size_t count, capacity; // at most TD_MAX_PATTERNS
};

// It borrows its strings. All zeroes gives the defaults.
struct td_project_options {
	const char *root; // NULL to find it
	struct td_pattern_list own, not_own;
	bool omits_source;
};

void td_project_options_deinit(struct td_project_options *options);

// These find what is wrong before a long test, not after it. `root` may be NULL.
TD_MUST_USE struct td_error *td_project_check_pattern(const char *pattern);
TD_MUST_USE struct td_error *td_project_check_root(const char *root);

// The bundle's keys are paths. Source files are copied into `folder`. What cannot be kept gives a
// warning in the bundle, and never costs the trace.
TD_MUST_USE struct td_error *td_project_attach(const struct td_project_options *options,
					       const struct td_collect_config *config,
					       const char *folder, struct td_bundle *bundle);
