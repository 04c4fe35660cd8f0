// `record --repeat`: records round after round until one fails, and keeps that with the last
// passes.
#pragma once

#include "service/recording/destination.h"
#include "service/recording/plan.h"

// Fails only if a round does not begin. The status is the last round's, as from waitpid().
TD_MUST_USE struct td_error *td_repeat(const struct td_record_plan *plan,
				       struct td_destination *destination, int *ret_status);
