// Changed lines that ran too long before a failure to be on any tape.
#pragma once

#include "trace/compare/suspects/evidence.h"

// Gives the rarest few of them a clue, with their last visit in the thread that failed.
TD_MUST_USE struct td_error *td_distant_changes_find(struct td_evidence *evidence);
