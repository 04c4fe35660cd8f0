// Which functions are tests, told from the index's paths of calls.
#pragma once

#include "trace/replay/harness/frameworks.h"
#include "trace/replay/harness/survey.h"

// Each adds them to `bodies`, as its keys.
TD_MUST_USE struct td_error *td_bodies_of_framework(struct td_survey *survey,
						    const struct td_framework *framework,
						    struct td_map *bodies);
// Whether a function of an unknown harness may be a test, by its name. With `is_lenient`, it is
// enough that it lies in a file of tests, and is not named as a suite or a fixture is.
bool td_may_be_test(const char *function, const char *file, bool is_lenient);
// Those that an unknown harness's loop called through a pointer, or else those that may be tests.
TD_MUST_USE struct td_error *td_bodies_guess(struct td_survey *survey, bool is_lenient,
					     struct td_map *bodies);

// Adds the pids of the children in which death tests ran to `pids`, as its keys.
TD_MUST_USE struct td_error *td_death_tests_find(const struct td_survey *survey,
						 struct td_map *pids);
