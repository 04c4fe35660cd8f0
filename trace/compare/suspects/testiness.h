// How much a site belongs to the tests, and not to what they test.
#pragma once

#include "trace/compare/suspects/sites.h"
#include "trace/replay/outcome/failures.h"

enum td_testiness { TD_NO_TEST, TD_TEST_FILE, TD_TEST_FUNCTION };

// Adds the functions that hold a failed check or lead to it, or else the outermost of a failure.
TD_MUST_USE struct td_error *td_test_functions_name(const struct td_tests *tests,
						    const struct td_failures *failures,
						    struct td_names *test_functions);

enum td_testiness td_testiness_of(const struct td_own_sites *sites, const struct td_own_site *site,
				  const struct td_names *test_functions);
