// Keeps a troubled server from costing each of a job's tests its time anew.
//
// A `record` that has lost time on an errand leaves a note under TMPDIR. The others of the same
// user, server and CI run then leave that errand out for twenty times as long. So beyond the first
// wait, each errand can cost a job a twentieth of its time.
#pragma once

#include "service/recording/destination.h"

enum td_errand { TD_ERRAND_BASELINE, TD_ERRAND_UPLOAD, TD_ERRAND_EXPLANATION };

// Fails while the errand is to be left out. Both do nothing unless the destination is in a job.
TD_MUST_USE struct td_error *td_respite_check(const struct td_destination *destination,
					      enum td_errand errand);

// Notes that the time since `began_ms`, of td_monotonic_ms(), was lost, unless that is little.
// A `cause`, which may be NULL, counts only if it is the server's absence.
void td_respite_grant(const struct td_destination *destination, enum td_errand errand,
		      uint64_t began_ms, const struct td_error *cause);
