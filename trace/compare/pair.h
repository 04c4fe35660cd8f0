// Which two threads to compare. Tids differ between runs, but the order of creation mostly holds.
#pragma once

#include "trace/replay/trace.h"

// Reads `tid` and `againstTid`. A thread that is not named is the counterpart of the other.
TD_MUST_USE struct td_error *td_diff_pair(const struct td_query *query,
					  struct td_replay_thread *here,
					  struct td_replay_thread *there);
