// Runs the command untraced, as our child. To whoever signals or kills us, we are that child.
#pragma once

#include "service/recording/result.h"

// Fails only if the command cannot be started. Needs td_signals_catch(), and no other thread.
TD_MUST_USE struct td_error *td_native_run(const struct td_record_plan *plan,
					   struct td_result *ret);
