// Tells of a failed test: in the job's log, and in its summary.
#pragma once

#include "service/recording/destination.h"
#include "service/recording/result.h"

struct td_test_report {
	const struct td_record_plan *plan;
	const struct td_destination *destination;
	struct td_result result; // of the run that gave the verdict
	const struct td_kept *kept;
	const char *remark; // sentences, or NULL
	bool is_flaky;	    // the trace is of a run that did not fail
};

// Asks the server for the explanation. Trouble is printed.
void td_test_report_give(const struct td_test_report *report);
