// What libipt reports between instructions, turned into marks.
#pragma once

#include "trace/pt/libipt/pass.h"

// Fetches the event that is pending.
TD_MUST_USE struct td_error *td_pass_handle_event(struct td_pass *pass);
TD_MUST_USE struct td_error *td_pass_handle_disable(struct td_pass *pass,
						    const struct pt_event *event);
