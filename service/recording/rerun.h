// `record --rerun`: the command runs untraced, and is recorded in a second run only if it fails.
#pragma once

#include "service/recording/destination.h"
#include "service/recording/plan.h"

// Fails only if the first run does not begin. The status is that run's, as from waitpid().
TD_MUST_USE struct td_error *td_rerun(const struct td_record_plan *plan,
				      struct td_destination *destination, int *ret_status);
