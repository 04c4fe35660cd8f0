// How one run of the command ended, and what that means for a test.
#pragma once

#include "service/recording/plan.h"

// As timeout(1) and the shells have them.
enum { TD_EXIT_TIMED_OUT = 124, TD_EXIT_CANNOT_RECORD, TD_EXIT_CANNOT_RUN, TD_EXIT_NOT_FOUND };

struct td_result {
	int wait_status;
	bool timed_out;
	bool was_stopped; // `record` was told to stop, or killed
	bool is_hearsay;  // a test runner judged it, and the status is only 0 or 1
};

enum td_test_verdict {
	TD_PASSED,
	TD_EXCUSED, // skipped, or failed as expected: neither a failure nor a baseline
	TD_FAILED,
};

enum td_test_verdict td_result_verdict(struct td_result result, const struct td_record_plan *plan);

// What `record` ends with, in the form of waitpid()'s.
int td_result_status(struct td_result result);

struct td_result_text {
	char text[40];
};

// Such as "exited with 1".
struct td_result_text td_result_describe(struct td_result result);
