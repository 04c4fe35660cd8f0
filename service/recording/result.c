#include "service/recording/result.h"

#include <sys/wait.h>

enum td_test_verdict td_result_verdict(struct td_result result, const struct td_record_plan *plan)
{
	if (result.is_hearsay && result.wait_status)
		return TD_FAILED;
	if (result.is_hearsay)
		return plan->expects_failure ? TD_EXCUSED : TD_PASSED;
	if (result.timed_out || result.was_stopped || !WIFEXITED(result.wait_status))
		return TD_FAILED;
	int status = WEXITSTATUS(result.wait_status);
	if (plan->skips[status] || (status && plan->expects_failure))
		return TD_EXCUSED;
	return status || plan->expects_failure ? TD_FAILED : TD_PASSED;
}

int td_result_status(struct td_result result)
{
	return result.timed_out ? W_EXITCODE(TD_EXIT_TIMED_OUT, 0) : result.wait_status;
}

struct td_result_text td_result_describe(struct td_result result)
{
	struct td_result_text words;
	if (result.is_hearsay)
		snprintf(words.text, sizeof(words.text), result.wait_status ? "failed" : "passed");
	else if (result.timed_out || result.was_stopped)
		snprintf(words.text, sizeof(words.text),
			 result.timed_out ? "timed out" : "was stopped");
	else if (WIFEXITED(result.wait_status))
		snprintf(words.text, sizeof(words.text), "exited with %d",
			 WEXITSTATUS(result.wait_status));
	else
		snprintf(words.text, sizeof(words.text), "died of %s",
			 td_signal_name(WTERMSIG(result.wait_status)).text);
	return words;
}
