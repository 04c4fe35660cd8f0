// The arguments that the store gives the question /explanation, in place of the request's.
#pragma once

#include "trace/questions/query.h"

// An object for each trace in `against`, with its "id", "branch" and "commit". The caller may not
// read one whose id is null, so the answer quotes nothing of it.
#define TD_ARG_BASELINES "baselines"
// How many more were chosen, and left out after a failure.
#define TD_ARG_UNREADABLE "unreadable"
// Whether the caller may read what is drawn from the trace's memory.
#define TD_ARG_VALUES "values"

extern const struct td_question td_explanation_question;
