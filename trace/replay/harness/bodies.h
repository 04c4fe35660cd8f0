// Which functions are tests, told from the index's paths of calls.
#pragma once

#include "trace/replay/harness/frameworks.h"
#include "trace/replay/harness/survey.h"

// Each adds them to `bodies`, as its keys.
TD_MUST_USE struct td_error *td_bodies_of_framework(struct td_survey *survey,
						    const struct td_framework *framework,
						    struct td_map *bodies);
// Those that an unknown harness's loop called through a pointer, or else those named as tests are.
TD_MUST_USE struct td_error *td_bodies_guess(struct td_survey *survey, struct td_map *bodies);

// Adds the pids of the children in which death tests ran to `pids`, as its keys.
TD_MUST_USE struct td_error *td_death_tests_find(const struct td_survey *survey,
						 struct td_map *pids);
