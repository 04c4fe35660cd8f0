// The options of `record` that say what the project is.
#pragma once

#include "collector/project/project.h"
#include "service/options.h"

// clang-format off
#define TD_PROJECT_OPTIONS \
	{ "no-source", NULL, "do not keep the source files of own code", TD_OPTION_FLAG }, \
	{ "source-root", "DIR", "keep source from below here, not from the enclosing checkout" }, \
	{ "own", "PATTERN", "count these source files or modules as own code", TD_OPTION_LIST }, \
	{ "not-own", "PATTERN", "do not count these, such as third_party", TD_OPTION_LIST }
// clang-format on

// `options` borrows from the arguments. Deinitialise it even on failure.
TD_MUST_USE struct td_error *td_project_options_read(const struct td_arguments *arguments,
						     struct td_project_options *options);
